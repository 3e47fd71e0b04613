"""Debian's servers are recorded through their change of user, and behave as they do alone.

Each listens on a free port of loopback, with a configuration and keys that the test makes.
"""
import os
import pwd
import shutil
import signal
import socket
import unittest
from collections import Counter
from pathlib import Path

from evlog_test import BUILD, TIMEOUT
from record_test import RecordTest, calls, needs, needs_root, needs_tool, unsanitized

# Where ./dev unpacks them, and where they are if they are installed.
ROOTS = [BUILD / "servers", Path("/")]
LOOPBACK = "127.0.0.1"


def find_server(name):
    return shutil.which(name, path=":".join(f"{root}/usr/{folder}" for root in ROOTS
                                            for folder in ("sbin", "bin")))


def needs_server(name):
    return unittest.skipUnless(find_server(name), f"not installed: {name}")


def reserve_port(test):
    """A port that the kernel gives to nobody else until the test ends.

    A server that sets SO_REUSEADDR can listen on it, since the socket that holds it never listens.
    """
    holder = socket.socket()
    test.addCleanup(holder.close)
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind((LOOPBACK, 0))
    return holder.getsockname()[1]


def user_of(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return pwd.getpwuid(int(status.split("\nUid:")[1].split()[0])).pw_name


@needs_tool
@unsanitized
@needs_root
class Servers(RecordTest):
    def setUp(self):
        super().setUp()
        self.public = self.new_folder()
        self.public.chmod(0o755)
        self.port = reserve_port(self)

    def connect(self):
        return socket.create_connection((LOOPBACK, self.port), TIMEOUT)

    def is_listening(self, server):
        """Without connecting, which a server would log."""
        self.assertIsNone(server.poll(), "the server has ended")
        return f":{self.port:04X} 00000000:0000 0A" in Path("/proc/net/tcp").read_text()

    def serve(self, command, client, around=()):
        """Checks that server and client do the same with and without recording."""
        outcomes = []
        for recorder in ([], [self.private_recorder(), "-q", "--"]):
            server = self.start(*around, *recorder, *command, start_new_session=True)
            try:
                self.wait_until(lambda: self.is_listening(server))
                answer = client()
                server.terminate()
                outcomes.append((answer, server.communicate(timeout=TIMEOUT), server.returncode))
            finally:
                if server.poll() is None:
                    os.killpg(server.pid, signal.SIGKILL)
        self.assertEqual(outcomes[1], outcomes[0])
        return outcomes[0][0]

    @needs_server("memcached")
    def test_memcached(self):
        def client():
            with self.connect() as connection, connection.makefile("rwb", 0) as stream:
                for number in range(200):
                    stream.write(b"set key%d 0 0 2\r\nhi\r\n" % number)
                    self.assertEqual(stream.readline(), b"STORED\r\n")
                stream.write(b"stats\r\nquit\r\n")
                return user_of(int(stream.read().split()[2]))

        command = [find_server("memcached"), "-u", "nobody", "-l", LOOPBACK, "-p", self.port,
                   "-U", "0", "-t", "2"]
        self.assertEqual(self.serve(command, client), "nobody")
        summary = self.whole_summary()
        self.assertGreaterEqual(calls(summary)["sendmsg"][0], 200)
        self.assertGreaterEqual(sum(lock["tries"] for lock in summary["locks"]), 200)

    @needs_server("nginx")
    def test_nginx(self):
        (self.public / "page").write_text("a page")
        (self.public / "page").chmod(0o644)
        temporary = "".join(f"{kind}_temp_path {kind};"
                            for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (self.public / "nginx.conf").write_text(f"""
            user nobody nogroup; daemon off; worker_processes 2; pid pid; error_log stderr;
            events {{}}
            http {{
                access_log off; {temporary}
                server {{
                    listen {LOOPBACK}:{self.port}; root {self.public}; add_header Worker $pid;
                }}
            }}""")
        workers = []

        def get():
            with self.connect() as connection, connection.makefile("rwb", 0) as stream:
                stream.write(b"GET /page HTTP/1.0\r\n\r\n")
                head, body = stream.read().split(b"\r\n\r\n")
            workers.append(int(head.split(b"Worker: ")[1].split()[0]))
            return body, user_of(workers[-1])

        command = [find_server("nginx"), "-e", "stderr", "-p", self.public, "-c", "nginx.conf"]
        self.assertEqual(self.serve(command, lambda: {get() for _ in range(50)}),
                         {(b"a page", "nobody")})
        self.whole_summary()
        self.assertEqual(Counter(event["pid"] for event in self.events("trace.evl")
                                 if (event["kind"], event["name"]) == ("call-begin", "writev")),
                         Counter(workers[50:]))

    @needs_server("sshd")
    @needs("ssh", "ssh-keygen", "unshare", "mount")
    def test_an_sshd_login(self):
        if self.run_program("unshare", "-m", "true", status=None).returncode:
            self.skipTest("no mount namespace can be had here")
        for key in (self.folder / "host", self.public / "guest"):
            self.run_program("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
        (self.public / "guest.pub").chmod(0o644)
        (self.folder / "known").write_text("server " + (self.folder / "host.pub").read_text())
        (self.folder / "passwd").write_text("root:*:0:0::/:/bin/sh\n"
                                            "sshd:*:65533:65534::/run/sshd:/bin/false\n"
                                            "evlog-guest:*:65534:65534::/:/bin/sh\n")
        (self.folder / "passwd").chmod(0o644)
        # From OpenSSH 9.8 on, the server is several programs.
        parts = Path(find_server("sshd")).parents[1].glob("lib/openssh/sshd-*")
        (self.folder / "config").write_text(f"""
            ListenAddress {LOOPBACK}:{self.port}
            HostKey {self.folder}/host
            AuthorizedKeysFile {self.public}/guest.pub
            AllowUsers evlog-guest
            AuthenticationMethods publickey
            StrictModes no
            PidFile none
            LogLevel ERROR
            """ + "".join(f"{part.name.replace('-', '')}Path {part}\n" for part in parts))

        def log_in():
            options = ["BatchMode=yes", "IdentitiesOnly=yes", "IdentityAgent=none",
                       "HostKeyAlias=server", f"UserKnownHostsFile={self.folder}/known"]
            result = self.run_program("ssh", "-F", "none", *(f"-o{option}" for option in options),
                                      "-i", self.public / "guest", "-p", self.port,
                                      f"evlog-guest@{LOOPBACK}", "id -u; sleep 0; exit 7", status=7)
            return result.stdout, result.stderr

        # The guest's account and the server's folder exist only in the server's own namespace.
        around = ["unshare", "-m", "sh", "-ec", "mount --bind passwd /etc/passwd; "
                  'mount -t tmpfs -o mode=755 tmpfs /run; mkdir /run/sshd; exec "$@"', "sh"]
        command = [find_server("sshd"), "-D", "-e", "-f", self.folder / "config"]
        self.assertEqual(self.serve(command, log_in, around), ("65534\n", ""))
        summary = self.partial_summary("seccomp")
        self.assertLessEqual({"sshd", "id", "sleep"},
                             {thread["name"] for thread in summary["threads"]})


if __name__ == "__main__":
    unittest.main()
