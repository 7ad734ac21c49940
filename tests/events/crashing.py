"""Run a glsm command, and `kill -9` it just before it renames a file to LAST.

    python crashing.py WORKSPACE IMAGES LAST COMMAND...

A kill leaves the files as they are at that instant. So one run also stands for kills at earlier points: the workspace
is copied into IMAGES at the first flush, and before and after every rename.
"""

import itertools
import os
import shutil
import signal
import sys
from contextlib import suppress
from pathlib import Path

from glsm.cli.main import main

workspace, images, last, *command = sys.argv[1:]
numbers = itertools.count()
fsync = os.fsync


def copy_if_there(source, target):
    with suppress(FileNotFoundError):  # a draft that another thread has just finished with
        shutil.copy2(source, target)


def take_image():
    shutil.copytree(workspace, Path(images, str(next(numbers))), copy_function=copy_if_there)


def first_fsync(descriptor):
    os.fsync = fsync
    take_image()
    fsync(descriptor)


def watched(rename):
    def watched_rename(source, target):
        if not Path(target).is_relative_to(workspace):
            return rename(source, target)
        if Path(target).name == last:
            os.kill(os.getpid(), signal.SIGKILL)
        take_image()
        rename(source, target)
        take_image()

    return watched_rename


os.fsync, os.replace, os.rename = first_fsync, watched(os.replace), watched(os.rename)
main([*command, "--workspace", workspace])
