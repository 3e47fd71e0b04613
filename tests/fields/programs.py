"""Builds small programs against the library, as a user would."""
import shutil

from evlog_test import BUILD, ROOT, SANITIZED, ToolTest

LIBRARY = [f"-L{BUILD}/libevlog", f"-Wl,-rpath,{BUILD}/libevlog", "-levlog", "-pthread"]


class ProgramTest(ToolTest):
    def compile(self, *arguments, compiler=("cc",), **options):
        if not shutil.which(compiler[0]):
            self.skipTest(f"needs {compiler[0]}")
        return self.run_program(*compiler, f"-I{ROOT}/libevlog/include", *arguments, **options)

    def build(self, *sources, compiler=("cc", "-O2")):
        if SANITIZED:
            self.skipTest("the library needs a sanitizer's runtime")
        self.compile(*sources, "-o", "program", *LIBRARY, compiler=compiler)
        return self.folder / "program"

    def source(self, text, name="main.c"):
        (self.folder / name).write_text("#include <evlog.h>\n#include <stdio.h>\n"
                                        "#include <string.h>\n" + text)
        return name

    def trace_of(self, body, before=""):
        """The trace of a program whose main() has this body."""
        program = self.build(self.source(f"{before}\nint main(void) {{ {body} }}"))
        self.run_program(program, env={"EVLOG": "trace.evl"})
        return self.folder / "trace.evl"
