"""A stand-in for `python` that has the numerical libraries loaded already.

The tests start thousands of small programs, which would spend most of their time on imports. So a server loads the
libraries once, and forks for each program. vcsvm itself is imported anew each time, from the program's PYTHONPATH.

A program gets the real interpreter if VCSVM_COLD is set, as it is for those that a test kills. So it does if it runs in
another session, as under Slurm, or has a limit on the size of files.
"""

import marshal
import os
import sys

LIBRARIES = """numpy scipy.fft scipy.linalg scipy.optimize scipy.signal scipy.sparse scipy.special pandas pyarrow.csv
matplotlib.figure matplotlib.backends.backend_agg matplotlib.backends.backend_pdf cvxopt kaldiio soundfile jinja2
tabulate threadpoolctl librosa.core.audio numba"""
LOCK = 9  # The descriptor with which run.sh holds its lock.


def client(address, session):
    import _socket  # `socket` would take as long to load as the rest of this.
    import resource

    arguments = sys.argv[1:]
    is_ours = arguments and (arguments[0].endswith(".py") or arguments[:2] == ["-P", "-c"])
    is_limited = resource.getrlimit(resource.RLIMIT_FSIZE)[0] != resource.RLIM_INFINITY
    if not is_ours or is_limited or os.getsid(0) != session or "VCSVM_COLD" in os.environ:
        os.execv(sys.executable, [sys.executable, *arguments])
    descriptors = [0, 1, 2] + ([LOCK] if os.path.exists(f"/proc/self/fd/{LOCK}") else [])
    connection = _socket.socket(_socket.AF_UNIX)
    connection.connect(address)
    packed = b"".join(number.to_bytes(4, sys.byteorder) for number in descriptors)
    connection.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, packed)])
    connection.sendall(marshal.dumps((arguments, dict(os.environ), os.getcwd())))
    connection.shutdown(_socket.SHUT_WR)
    status = connection.recv(1)
    os._exit(status[0] if status else 1)


def run_program(connection):
    import runpy
    import socket
    import traceback

    descriptors = socket.recv_fds(connection, 1, 4)[1]
    arguments, environment, folder = marshal.loads(connection.makefile("rb").read())
    for number, descriptor in enumerate(descriptors[:3]):
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    paths = [path for path in environment.get("PYTHONPATH", "").split(":") if path]
    try:
        if arguments[0] == "-P":  # The command vcsvm.
            sys.path[:0], sys.argv = paths, ["-c", *arguments[3:]]
            exec(arguments[2], {})
        else:
            sys.path[:0], sys.argv = [os.path.dirname(os.path.realpath(arguments[0])), *paths], arguments
            runpy.run_path(os.path.abspath(arguments[0]), run_name="__main__")
    except SystemExit as error:
        if isinstance(error.code, str):
            print(error.code, file=sys.stderr)
            return 1
        return int(error.code or 0)
    except BaseException:
        traceback.print_exc()
        return 1
    return 0


def server(listening):
    import gc
    import importlib
    import select
    import signal
    import socket

    for name in LIBRARIES.split():
        importlib.import_module(name)
    sys.modules["numba"].njit(lambda: 0)()  # The first call loads most of numba.
    gc.freeze()
    listener = socket.socket(fileno=listening)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:  # The tests close stdin as they end.
        connection = listener.accept()[0]
        if not os.fork():
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            listener.close()
            if not (program := os.fork()):
                status = 1
                try:
                    status = run_program(connection)
                    sys.stdout.flush()
                    sys.stderr.flush()
                finally:
                    os._exit(status)
            connection.send(bytes([os.waitstatus_to_exitcode(os.waitpid(program, 0)[1]) % 256]))
            os._exit(0)
        connection.close()


def start(folder):
    """Returns the stand-in, which is made in `folder`, and the server's process."""
    import socket
    import subprocess

    address, stand_in = str(folder / "socket"), folder / "python"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen(64)
        command = [sys.executable, "-I", "-X", "utf8", __file__, str(listener.fileno())]
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, pass_fds=[listener.fileno()]
        )
    load = f"import sys; sys.path.append({os.path.dirname(__file__)!r}); import warm_python"
    stand_in.write_text(f"#!{sys.executable} -IS\n{load}\nwarm_python.client({address!r}, {os.getsid(0)})\n")
    stand_in.chmod(0o755)
    return stand_in, process


if __name__ == "__main__":
    server(int(sys.argv[1]))
