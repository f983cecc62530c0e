"""The system calls that a script may make on Linux. Every other one fails with EPERM.

Without sockets there is no network, without fork no process tree to outlive the call, and without
signals, ptrace or chmod no way to touch the processes and files that Landlock leaves exposed.
"""

import errno
import fcntl
import os
import termios
from typing import Any

import pyseccomp

_CLONE_THREAD = 0x10000

_ALLOWED = {
    "files": "read readv pread64 write writev pwrite64 lseek close dup dup2 dup3 getdents64 "
    "getcwd stat lstat fstat newfstatat statx access faccessat faccessat2 readlink readlinkat "
    "unlink unlinkat rename renameat renameat2 fsync fdatasync",
    "memory": "brk mmap mprotect mremap munmap madvise",
    "threads": "futex rseq set_robust_list set_tid_address sched_yield sched_getaffinity getcpu",
    "own signals": "rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack restart_syscall "
    "alarm setitimer getitimer pause",
    "time": "clock_gettime clock_getres gettimeofday time times nanosleep clock_nanosleep "
    "select pselect6 poll ppoll",
    "itself": "exit exit_group getpid getppid gettid getuid geteuid getgid getegid getrlimit "
    "getrusage getrandom sysinfo uname",
}

# Calls that are harmless only for some values of their second argument.
_COMMANDS = {
    "fcntl": (fcntl.F_GETFD, fcntl.F_SETFD, fcntl.F_GETFL, fcntl.F_SETFL, fcntl.F_DUPFD_CLOEXEC),
    "ioctl": (termios.FIOCLEX, termios.FIONCLEX, termios.TCGETS),
}


def syscall_filter(*also: str) -> Any:
    """A `pyseccomp.SyscallFilter`, not yet loaded."""
    rules = pyseccomp.SyscallFilter(pyseccomp.ERRNO(errno.EPERM))

    def allow(name: str, *conditions: Any) -> None:
        # An old libseccomp lacks the newest names, and the C library then uses the older calls.
        if pyseccomp.resolve_syscall(pyseccomp.Arch.NATIVE, name) != -1:
            rules.add_rule(pyseccomp.ALLOW, name, *conditions)

    for name in (*" ".join(_ALLOWED.values()).split(), *also):
        allow(name)
    for name, commands in _COMMANDS.items():
        for command in commands:
            allow(name, pyseccomp.Arg(1, pyseccomp.EQ, command))
    for name, flags in (("open", 1), ("openat", 2)):
        # Before Linux 6.2, Landlock lets O_TRUNC empty a file that is not opened for writing.
        allow(name, pyseccomp.Arg(flags, pyseccomp.MASKED_EQ, os.O_TRUNC, 0))
        for mode in (os.O_WRONLY, os.O_RDWR):
            mask = os.O_TRUNC | os.O_ACCMODE
            allow(name, pyseccomp.Arg(flags, pyseccomp.MASKED_EQ, mask, os.O_TRUNC | mode))
    allow("prlimit64", pyseccomp.Arg(2, pyseccomp.EQ, 0))
    allow("clone", pyseccomp.Arg(0, pyseccomp.MASKED_EQ, _CLONE_THREAD, _CLONE_THREAD))
    # A filter cannot see the flags of clone3. On ENOSYS, glibc starts its threads with clone.
    rules.add_rule(pyseccomp.ERRNO(errno.ENOSYS), "clone3")
    return rules
