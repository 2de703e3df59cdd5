"""Builders of the files that the tests read. Each writes `path` and returns it."""

import datetime
import io
import zipfile
from email.message import EmailMessage

import pptx
import pypdfium2
import xlsxwriter
import xlwt
from PIL import Image, ImageDraw, ImageFont
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from reportlab.lib.utils import ImageReader, simpleSplit
from reportlab.pdfgen.canvas import Canvas
from xlwt.CompoundDoc import XlsDoc

from earmark.documents import formats
from earmark.documents.document import Document
from earmark.documents.source import RawFile

WIDTH, HEIGHT = 612, 792
_OFFICE = "http://schemas.openxmlformats.org"
_LINKS = f"{_OFFICE}/officeDocument/2006/relationships"


def read_here(path):
    """The document, read in this process, which is quicker for a test that reads many."""
    content = formats.read(RawFile(path.read_bytes(), path.suffix, None, lambda *_: None))
    return Document(path.name, path, "", content.pages)


def write_pdf(path, pages, password=None):
    """A text PDF. A line of `pages` is a paragraph, and a page grows to hold all of its text."""
    canvas = Canvas(str(path), invariant=True, encrypt=password)
    for page in pages:
        paragraphs = [simpleSplit(line, "Helvetica", 11, WIDTH - 144) for line in page.split("\n")]
        height = max(HEIGHT, 144 + sum(14 * len(lines) + 8 for lines in paragraphs))
        canvas.setPageSize((WIDTH, height))
        canvas.setFont("Helvetica", 11)
        y = height - 72
        for lines in paragraphs:
            for line in lines:
                canvas.drawString(72, y, line)
                y -= 14
            y -= 8
        canvas.showPage()
    canvas.save()
    return path


def draw_pdf(path, *pages, rotation=0):
    """Each page is a function that draws on a canvas, or a list of (x, y from the top, text)."""
    canvas = Canvas(str(path), (WIDTH, HEIGHT), invariant=True)
    for page in pages:
        canvas.setFont("Helvetica", 11)
        if callable(page):
            page(canvas)
        else:
            for x, y, text in page:
                canvas.drawString(x, HEIGHT - y, text)
        canvas.showPage()
    canvas.save()
    if rotation:
        with pypdfium2.PdfDocument(path.read_bytes()) as pdf:
            for page in pdf:
                page.set_rotation(rotation)
            pdf.save(path)
    return path


def picture(*lines, size=(760, 740)):
    image = Image.new("RGB", size, "white")
    for index, line in enumerate(lines):
        ImageDraw.Draw(image).text((60, 80 + 90 * index), line, "black", ImageFont.load_default(32))
    return image


def write_partly_scanned_pdf(path):
    """Page 2 of 3 is a picture, with only its page number typed."""

    def scan(canvas):
        canvas.drawImage(ImageReader(picture("The deposit is 4200 pounds")), 30, 100, 550, 600)
        canvas.drawString(300, 40, "2")

    return draw_pdf(path, [(72, 72, "First page")], scan, [(72, 72, "Third page")])


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def write_zip(path, parts):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return path


def relationships(targets):
    """`targets` maps a kind of part, which serves as its id too, to the part's name."""
    links = "".join(
        f'<Relationship Id="{kind}" Type="{_LINKS}/{kind}" Target="{target}"/>'
        for kind, target in targets.items()
    )
    return f'<Relationships xmlns="{_OFFICE}/package/2006/relationships">{links}</Relationships>'


def write_docx(path, body, prolog="", **parts):
    """`parts` are the insides of side parts, such as `footnotes`, `numbering` or `header`."""
    names = (
        f'xmlns:w="{_OFFICE}/wordprocessingml/2006/main" xmlns:r="{_LINKS}" '
        f'xmlns:mc="{_OFFICE}/markup-compatibility/2006" '
        f'xmlns:m="{_OFFICE}/officeDocument/2006/math"'
    )
    files = {
        f"word/{kind}.xml": f"<w:{kind} {names}>{xml}</w:{kind}>" for kind, xml in parts.items()
    }
    files["_rels/.rels"] = relationships({"officeDocument": "word/document.xml"})
    files["word/_rels/document.xml.rels"] = relationships({kind: f"{kind}.xml" for kind in parts})
    files["word/document.xml"] = f"{prolog}<w:document {names}><w:body>{body}</w:body></w:document>"
    return write_zip(path, files)


def run(text, settings=""):
    return f'<w:r><w:rPr>{settings}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(content, settings=""):
    content = content if content.startswith("<") else run(content)
    return f"<w:p><w:pPr>{settings}</w:pPr>{content}</w:p>"


def table(*rows):
    """A cell is its text, its XML, or a pair of either and the cell's settings."""

    def cell(value):
        content, settings = value if isinstance(value, tuple) else (value, "")
        content = content if content.startswith("<") else paragraph(content)
        return f"<w:tc><w:tcPr>{settings}</w:tcPr>{content}</w:tc>"

    return (
        f"<w:tbl>{''.join('<w:tr>' + ''.join(map(cell, row)) + '</w:tr>' for row in rows)}</w:tbl>"
    )


def write_open_document(path, body, kind="text", automatic="", styles=""):
    names = " ".join(
        f'xmlns:{prefix}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for prefix, name in [(n, n) for n in ("office", "text", "table", "style", "form")]
        + [("draw", "drawing")]
    )
    names += ' xmlns:dc="http://purl.org/dc/elements/1.1/"'
    content = (
        f"<office:document-content {names}><office:automatic-styles>{automatic}"
        f"</office:automatic-styles><office:body><office:{kind}>{body}</office:{kind}>"
        "</office:body></office:document-content>"
    )
    parts = {
        "mimetype": f"application/vnd.oasis.opendocument.{kind}",
        "META-INF/manifest.xml": "<manifest/>",
        "content.xml": content,
        "styles.xml": f"<office:document-styles {names}>{styles}</office:document-styles>",
    }
    return write_zip(path, parts)


def write_workbook(path, rows):
    """One sheet named Fees, as .xlsx, .xls or .ods by the suffix."""
    if path.suffix.lower() == ".ods":
        body = "".join(
            f"<table:table-row>{''.join(map(_ods_cell, r))}</table:table-row>" for r in rows
        )
        sheet = f'<table:table table:name="Fees">{body}</table:table>'
        return write_open_document(path, sheet, "spreadsheet")
    if path.suffix.lower() == ".xls":
        book = xlwt.Workbook()
        sheet, dated = book.add_sheet("Fees"), xlwt.easyxf(num_format_str="DD/MM/YYYY")
        for y, row in enumerate(rows):
            for x, value in enumerate(row):
                sheet.write(y, x, value, *[dated] * isinstance(value, datetime.date))
        book.save(str(path))
        return path
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        sheet = book.add_worksheet("Fees")
        for y, row in enumerate(rows):
            sheet.write_row(y, 0, row)
    return path


def _ods_cell(value):
    if isinstance(value, str):
        text = f"<text:p>{value}</text:p>"
        return f'<table:table-cell office:value-type="string">{text}</table:table-cell>'
    kind, key = ("date", "date-value") if isinstance(value, datetime.date) else ("float", "value")
    return f'<table:table-cell office:value-type="{kind}" office:{key}="{value}"/>'


def write_old_office(path, stream="WordDocument"):
    """The container that old Office files share, holding one stream of this name."""
    XlsDoc().save(str(path), bytes(4096))
    data, name = bytearray(path.read_bytes()), f"{stream}\0".encode("utf-16-le")
    entry = data.index("Workbook".encode("utf-16-le"))
    data[entry : entry + 66] = name.ljust(64, b"\0") + len(name).to_bytes(2, "little")
    return write(path, bytes(data))


def write_epub(path, chapters, **extra):
    """The chapters are stored in the reverse of their reading order."""
    numbers = range(len(chapters))
    items = "".join(f'<item id="c{n}" href="text/chapter%20{n}.xhtml"/>' for n in numbers)
    spine = "".join(f'<itemref idref="c{n}"/>' for n in numbers)
    parts = {
        "mimetype": "application/epub+zip",
        "META-INF/container.xml": '<container><rootfile full-path="book/all.opf"/></container>',
        "book/all.opf": f"<package><manifest>{items}</manifest><spine>{spine}</spine></package>",
        **{f"META-INF/{name}.xml": xml for name, xml in extra.items()},
    }
    for n in reversed(numbers):
        if chapters[n] is not None:
            page = f"<html><head><title/></head><body>{chapters[n]}</body></html>"
            parts[f"book/text/chapter {n}.xhtml"] = '<?xml version="1.0" encoding="utf-8"?>' + page
    return write_zip(path, parts)


def message(body="See the attachment.", attachments=()):
    mail = EmailMessage()
    mail["From"], mail["Subject"] = "Zoë Müller <zoe@example.org>", "Rent für März"
    mail.set_content(body)
    for name, data in attachments:
        mail.add_attachment(data, "application", "octet-stream", filename=name)
    return mail


def write_pptx(path):
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[5])
    slide.shapes.title.text = "Costs"
    group = slide.shapes.add_group_shape().shapes.add_group_shape()
    group.shapes.add_textbox(0, 0, 9, 9).text = "Deep in a group"
    grid = slide.shapes.add_table(2, 3, 0, 0, 900, 900).table
    for index, text in enumerate(["Item", "Hours", "Fee", "Setup", "12", "500"]):
        grid.cell(*divmod(index, 3)).text = text
    slide.notes_slide.notes_text_frame.text = "Mention the discount"
    chart = CategoryChartData()
    chart.categories = ["East", "West"]
    chart.add_series("Sales", (19, 21))
    second = deck.slides.add_slide(deck.slide_layouts[6])
    second.shapes.add_chart(XL_CHART_TYPE.PIE, 0, 0, 900, 900, chart)
    photo = io.BytesIO()
    picture(size=(9, 9)).save(photo, "PNG")
    deck.slides.add_slide(deck.slide_layouts[6]).shapes.add_picture(photo, 0, 0)
    deck.save(path)
    return path
