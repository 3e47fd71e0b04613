"""Builds from a release tarball and from a meson wrap."""

import os
import shutil
import sys
import unittest

from evlog_test import ROOT
from user import HERE, SLOWEST, TRACED, VERSION, UserTest, class_folder, needs, run

# What a C compiler and meson bring with them.
TOOLCHAIN = "cc as ld ar nm readelf meson ninja rm".split()


@needs("git")
@unittest.skipUnless((ROOT / ".git").exists(), "needs a git checkout")
class SourceTest(UserTest):
    @classmethod
    def setUpClass(cls):
        """Makes a repository of the working tree, so that uncommitted changes are tested too."""
        cls.repository = class_folder(cls)
        names = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard",
                    cwd=ROOT).split("\0")
        for name in names:
            if (ROOT / name).is_file():
                (cls.repository / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(ROOT / name, cls.repository / name)
        for command in ("init -b main", "add --force .", "commit -m Snapshot"):
            run("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid",
                *command.split(), cwd=cls.repository, GIT_CONFIG_GLOBAL=os.devnull)

    def unpack_release(self):
        build = self.folder / "maintainer"
        run("meson", "setup", build, self.repository, "-Dtests=disabled")
        run("meson", "dist", "-C", build, "--no-tests", "--formats", "gztar")
        shutil.unpack_archive(build / f"meson-dist/evlog-{VERSION}.tar.gz", self.folder)
        return self.folder / f"evlog-{VERSION}"

    def test_tarball_builds_with_only_a_compiler_meson_and_zstd(self):
        source = self.unpack_release()
        path, prefix = self.folder / "path", self.folder / "prefix"
        path.mkdir()
        for program in TOOLCHAIN:
            (path / program).symlink_to(shutil.which(program))
        (path / "python3").symlink_to(sys.executable)
        for command in (
            ["setup", "build", f"--prefix={prefix}", "--libdir=lib", "--buildtype=plain",
             "--wrap-mode=nodownload"],
            ["install", "-C", "build"],
        ):
            run(path / "meson", *command, cwd=source, PATH=path, CC="cc")
        shutil.rmtree(source)

        self.tools = prefix / "bin"
        traced = self.folder / "traced"
        run("cc", TRACED, "-o", traced, f"-I{prefix}/include", f"-L{prefix}/lib", "-levlog")
        run(traced, self.trace, LD_LIBRARY_PATH=prefix / "lib")
        self.assert_traced()

    def test_wrap(self):
        for source in (HERE / "wrap/meson.build", TRACED, SLOWEST):
            shutil.copy(source, self.folder)
        (self.folder / "subprojects").mkdir()
        (self.folder / "subprojects/evlog.wrap").write_text(
            f"[wrap-git]\nurl = {self.repository.as_uri()}\nrevision = main\n\n"
            "[provide]\ndependency_names = evlog, evlog-reader\n")
        build = self.folder / "build"
        run("meson", "setup", build, self.folder, "--force-fallback-for=evlog")
        run("ninja", "-C", build, "traced", "traced-static", "slowest")
        self.assert_writes_and_reads(build / "traced", build / "slowest")
        self.assert_writes_and_reads(build / "traced-static", build / "slowest")
        self.assertIn("libevlog.so.2", run("readelf", "-d", build / "traced"))
        self.assertNotIn("libevlog.so", run("readelf", "-d", build / "traced-static"))


if __name__ == "__main__":
    unittest.main()
