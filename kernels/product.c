// Product and GatedProduct.
//
// The weights stay as the model's file holds them, one row for each output. A task transposes 8 KB
// of them at a time into a panel on its stack, and multiplies all of its rows by that.
#include "call.h"

enum {
  BAND = 96,                     // The most rows in a task.
  MOST_STRIPS = 4,               // The most panels that a task works through side by side.
  SCALE_RUN = DEPTH / STEP,      // Scales are transposed for this many blocks at a time.
  CACHED_ROW_BYTES = 384 << 10,  // Rows up to this size stay in the second-level cache.
  ENCODED_IN_A_TASK = 8192,      // Fewer values than this are not worth another thread.
};

typedef struct {
  const uint8_t *codes;
  const float *scales, *bias;
} Matrix;

typedef struct {
  const Path *path;
  const float *x, *residual;
  float *y;
  Matrix matrices[2];  // One, or the gate and then up.
  int matrix_count;
  RowFormat format;
  int64_t rows, outputs, blocks, code_bytes;  // The last two are those of one output.

  Piece *pieces;  // [format.width / DEPTH][rows]
  float *row_scales;
  int64_t rows_to_encode, band, bands, panels, panels_in_task;
} Product;

// One panel of one matrix, as a task goes along it.
typedef struct {
  _Alignas(64) float sums[BAND][PANEL];
  float scales[SCALE_RUN][PANEL];
  const Matrix *matrix;
  int64_t first_output;
} Strip;

static void encode_rows(void *job, size_t task) {
  const Product *p = job;
  int64_t first = task * p->rows_to_encode, end = smaller(first + p->rows_to_encode, p->rows);
  for (int64_t row = first; row < end; row++) {
    const float *x = p->x + row * p->format.width;
    p->row_scales[row] = p->path->encode_row(x, &p->format, p->pieces + row, p->rows);
  }
}

// Transposes `bytes` from `offset` on, in each of a panel's rows of a table of codes or scales.
static void load_panel(const Product *p, const void *table, int64_t row_bytes, int64_t first_output,
                       int64_t offset, int bytes, bool nibbles, void *panel, Ahead ahead) {
  const uint8_t *from = (const uint8_t *)table + first_output * row_bytes + offset;
  int64_t left = (p->outputs - first_output) * row_bytes - offset;
  if ((PANEL - 1) * row_bytes + round_up(bytes, 4 * TRANSPOSED_WORDS) <= left) {
    p->path->transpose(from, row_bytes, bytes / 4, nibbles, panel, ahead);
    return;
  }
  // Reading a whole panel would run past the table's end, so work from a padded copy.
  uint8_t padded[PANEL][DEPTH];
  for (int row = 0; row < PANEL; row++) {
    fill_bytes(padded[row], 0, round_up(bytes, 4 * TRANSPOSED_WORDS));
    if (first_output + row < p->outputs) copy_bytes(padded[row], from + row * row_bytes, bytes);
  }
  p->path->transpose(padded[0], DEPTH, bytes / 4, nibbles, panel, ahead);
}

// Adds the products for the DEPTH inputs from `start` on to a strip's sums.
static void advance_strip(const Product *p, Strip *strip, int64_t start, int64_t first_row,
                          int rows) {
  const Matrix *matrix = strip->matrix;
  int depth = smaller(DEPTH, p->format.width - start), halve = p->format.nibbles;
  int block_shift = __builtin_ctz(p->format.block);
  int64_t first_block = start >> block_shift;
  // A thread usually takes the next task too, so that one's weights are fetched meanwhile: half
  // while transposing and half while multiplying.
  int64_t next_output = strip->first_output + p->panels_in_task * PANEL;

  if (first_block % SCALE_RUN == 0) {
    int bytes = smaller(SCALE_RUN, p->blocks - first_block) * sizeof(float);
    uintptr_t next = address_after(matrix->scales, next_output * p->blocks * 4);
    Ahead ahead = ahead_in(next, PANEL * p->blocks * 4, PANEL * first_block * 4);
    for (int i = 0; i < PANEL * bytes / 2; i += STREAMS * 64) fetch_ahead(&ahead, STREAMS * 64);
    load_panel(p, matrix->scales, p->blocks * 4, strip->first_output, first_block * 4, bytes, false,
               strip->scales, ahead);
  }

  _Alignas(64) uint8_t panel[DEPTH * PANEL];
  int64_t offset = start >> halve;
  int bytes = depth >> halve;
  uintptr_t next = address_after(matrix->codes, next_output * p->code_bytes);
  Ahead ahead = ahead_in(next, PANEL * p->code_bytes, PANEL * offset);
  load_panel(p, matrix->codes, p->code_bytes, strip->first_output, offset, bytes, p->format.nibbles,
             panel, ahead);
  p->path->multiply(&(Tile){
      .rows = p->pieces + start / DEPTH * p->rows + first_row,
      .row_count = rows,
      .columns = panel,
      .group_bytes = PANEL * GROUP,
      .scales = strip->scales[first_block % SCALE_RUN],
      .blocks = depth >> block_shift,
      .block = p->format.block,
      .sums = strip->sums[0],
      .sums_row = PANEL,
      .adds = start > 0,
      .ahead = ahead_in(next, PANEL * p->code_bytes, PANEL * offset + PANEL * bytes / 2),
      .ahead_bytes = (PANEL * STEP / 2) >> halve,
  });
}

// Does all of a strip at once, if there is one row and the path has a routine for its shape.
static bool multiply_lone_row(const Product *p, Strip *strip) {
  int64_t first = strip->first_output;
  return p->rows == 1 && first + PANEL <= p->outputs &&
         p->path->multiply_row(&(LoneRow){
             .row = p->pieces,
             .codes = strip->matrix->codes + first * p->code_bytes,
             .scales = strip->matrix->scales + first * p->blocks,
             .blocks = p->blocks,
             .block = p->format.block,
             .nibbles = p->format.nibbles,
             .sums = strip->sums[0],
         });
}

// Gives PANEL floats of an optional vector, from `start` on. Only `count` of them exist.
static const float *whole_panel(const float *vector, int64_t start, int count, float *padded) {
  if (!vector) return NULL;
  if (count == PANEL) return vector + start;
  fill_bytes(padded, 0, PANEL * sizeof(float));
  return copy_bytes(padded, vector + start, count * sizeof(float));
}

// Writes one panel of the output, from one strip of each matrix.
static void finish_panel(const Product *p, const Strip *strips, int64_t first_row, int rows) {
  int64_t first = strips->first_output;
  int count = smaller(PANEL, p->outputs - first);
  float padded[4][PANEL];
  const float *bias = whole_panel(p->matrices[0].bias, first, count, padded[0]);
  const float *up_bias = whole_panel(p->matrices[1].bias, first, count, padded[1]);
  for (int row = 0; row < rows; row++) {
    int64_t start = (first_row + row) * p->outputs + first;
    float *out = count == PANEL ? p->y + start : padded[2];
    float scale = p->row_scales[first_row + row];
    if (p->matrix_count == 2) {
      p->path->finish_gated(strips[0].sums[row], strips[1].sums[row], scale, bias, up_bias, out);
    } else {
      const float *residual = whole_panel(p->residual, start, count, padded[3]);
      p->path->finish(strips->sums[row], scale, bias, residual, out);
    }
    if (count < PANEL) copy_bytes(p->y + start, out, count * sizeof(float));
  }
}

static void multiply_panels(void *job, size_t task) {
  const Product *p = job;
  int64_t first_panel = task / p->bands * p->panels_in_task, first_row = task % p->bands * p->band;
  int rows = smaller(p->band, p->rows - first_row);
  int count = smaller(p->panels_in_task, p->panels - first_panel) * p->matrix_count;
  Strip strips[MOST_STRIPS];
  for (int i = 0; i < count; i++) {
    strips[i].matrix = &p->matrices[i % p->matrix_count];
    strips[i].first_output = (first_panel + i / p->matrix_count) * PANEL;
  }
  int done = 0;
  while (done < count && multiply_lone_row(p, &strips[done])) done++;
  for (int64_t start = 0; start < p->format.width; start += DEPTH) {
    for (int i = done; i < count; i++) advance_strip(p, &strips[i], start, first_row, rows);
  }
  for (int i = 0; i < count; i += p->matrix_count) finish_panel(p, &strips[i], first_row, rows);
}

// Works out the product's sizes from the input and the first matrix, and checks them.
static bool measure(Call *call, Product *p, const Tensor *gains) {
  const Tensor *x = &call->inputs[0], *codes = &call->inputs[1], *scales = &call->inputs[2];
  REQUIRE(call, x->rank >= 1 && x->rank <= MOST_RANK, "x must have a rank from 1 to 4");
  REQUIRE(call, codes->rank == 3 && element_count(codes) > 0,
          "the codes must be [outputs, blocks, bytes of a block], and not empty");
  REQUIRE(call, has_shape(scales, codes->shape, 2), "the scales must be [outputs, blocks]");
  int64_t width = x->shape[x->rank - 1], blocks = codes->shape[1], block = width / blocks;
  REQUIRE(call, width % blocks == 0 && block >= STEP && DEPTH % block == 0,
          "the width of x must be the number of blocks times 16, 32, 64, 128 or 256");
  bool nibbles = codes->shape[2] == block / 2;
  REQUIRE(call, nibbles || codes->shape[2] == block, "the codes must have 4 or 8 bits each");
  REQUIRE(call, is_absent_or_vector(gains, width), "the gains must be as wide as x");

  p->path = call->path;
  p->x = x->data;
  p->format = (RowFormat){width, gains->data, call->attributes.epsilon, block, nibbles};
  p->rows = element_count(x) / width;
  p->outputs = codes->shape[0];
  p->blocks = blocks;
  p->code_bytes = blocks * codes->shape[2];
  return true;
}

static bool add_matrix(Call *call, Product *p, const Tensor *codes, const Tensor *scales,
                       const Tensor *bias) {
  const int64_t *shape = call->inputs[1].shape;
  REQUIRE(call, has_shape(codes, shape, 3) && has_shape(scales, shape, 2),
          "the two matrices must have the same shape, block and bits");
  REQUIRE(call, is_absent_or_vector(bias, p->outputs),
          "a bias must have one value for each output");
  p->matrices[p->matrix_count++] = (Matrix){codes->data, scales->data, bias->data};
  return true;
}

static bool run(Call *call, Product *p, const Tensor *residual) {
  const Tensor *x = &call->inputs[0];
  int64_t shape[MOST_RANK];
  copy_bytes(shape, x->shape, x->rank * sizeof(int64_t));
  shape[x->rank - 1] = p->outputs;
  REQUIRE(call, !residual->given || has_shape(residual, shape, x->rank),
          "the residual must have the output's shape");
  p->residual = residual->data;
  if (!make_output(call, 0, shape, x->rank, (void **)&p->y)) return false;
  if (p->rows == 0) return true;

  int64_t pieces = divide_up(p->format.width, DEPTH) * p->rows;
  p->pieces = make_scratch(call, pieces * sizeof(Piece) + p->rows * sizeof(float));
  if (!p->pieces) return false;
  p->row_scales = (float *)(p->pieces + pieces);

  p->rows_to_encode = divide_up(ENCODED_IN_A_TASK, p->format.width);
  // Bands are about equal, and a multiple of the rows that any path multiplies at once.
  p->band = round_up(divide_up(p->rows, divide_up(p->rows, BAND)), 12);
  p->bands = divide_up(p->rows, p->band);
  p->panels = divide_up(p->outputs, PANEL);
  // Small tasks share out evenly. But rows that come from far away should serve several panels.
  bool rows_are_near = pieces * sizeof(Piece) <= CACHED_ROW_BYTES;
  p->panels_in_task = rows_are_near ? 1 : MOST_STRIPS / p->matrix_count;
  return run_tasks(call, encode_rows, divide_up(p->rows, p->rows_to_encode), p) &&
         run_tasks(call, multiply_panels, divide_up(p->panels, p->panels_in_task) * p->bands, p);
}

bool run_product(Call *call) {
  enum { X, CODES, SCALES, BIAS, GAINS, RESIDUAL };
  const Tensor *in = call->inputs;
  Product p = {0};
  return measure(call, &p, &in[GAINS]) &&
         add_matrix(call, &p, &in[CODES], &in[SCALES], &in[BIAS]) && run(call, &p, &in[RESIDUAL]);
}

bool run_gated_product(Call *call) {
  enum { X, GATE_CODES, GATE_SCALES, UP_CODES, UP_SCALES, GATE_BIAS, UP_BIAS, GAINS };
  const Tensor *in = call->inputs;
  Product p = {0};
  return measure(call, &p, &in[GAINS]) &&
         add_matrix(call, &p, &in[GATE_CODES], &in[GATE_SCALES], &in[GATE_BIAS]) &&
         add_matrix(call, &p, &in[UP_CODES], &in[UP_SCALES], &in[UP_BIAS]) &&
         run(call, &p, &(Tensor){0});
}
