// earmark.exe and earmarkw.exe: each runs the Python that lies beside it, in its own process.
// It is built with no C library, so it declares the few calls that it makes.

typedef unsigned short wide;
__declspec(dllimport) wide *GetCommandLineW(void);
__declspec(dllimport) wide **CommandLineToArgvW(const wide *line, int *count);
__declspec(dllimport) void *LoadLibraryExW(const wide *name, void *file, unsigned flags);
__declspec(dllimport) void *GetProcAddress(void *library, const char *name);
__declspec(dllimport) void *LocalAlloc(unsigned flags, unsigned long long size);
__declspec(dllimport) void *GetStdHandle(int which);
__declspec(dllimport) int WriteFile(void *file, const void *, unsigned size, unsigned *, void *);
__declspec(dllimport) int MessageBoxA(void *owner, const char *, const char *title, unsigned kind);
__declspec(dllimport) _Noreturn void ExitProcess(unsigned status);

enum { OWN_FOLDER = 0x200, SYSTEM_FOLDER = 0x800, STANDARD_ERROR = -12, ERROR_ICON = 0x10 };

static _Noreturn void give_up(void) {
    static const char text[] = "Some of Earmark's files are missing or damaged. Install it again.\n";
#ifdef WINDOWED
    MessageBoxA(0, text, "Earmark cannot start", ERROR_ICON);
#else
    unsigned written;
    WriteFile(GetStdHandle(STANDARD_ERROR), text, sizeof text - 1, &written, 0);
#endif
    ExitProcess(1);
}

void start(void) {
    // The working folder may hold anyone's files, so it is not searched.
    void *python = LoadLibraryExW(L"" PYTHON_LIBRARY, 0, OWN_FOLDER | SYSTEM_FOLDER);
    int (*run)(int, wide **) = python ? GetProcAddress(python, "Py_Main") : 0;
    int count = 0;
    wide **given = CommandLineToArgvW(GetCommandLineW(), &count);
    wide **arguments = LocalAlloc(0, (count + 2) * sizeof *arguments);
    if (!run || !given || !arguments) give_up();
    arguments[0] = given[0];
    arguments[1] = L"-m";
    arguments[2] = L"earmark_entry";
    for (int i = 1; i < count; i++) arguments[i + 2] = given[i];
    ExitProcess(run(count + 2, arguments));
}
