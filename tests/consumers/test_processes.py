import gc
import subprocess
import sys

import pytest

from headrace.consumers.processes import starting_up

PARENT = """
import os, time
from headrace.consumers.processes import processes

with processes(2) as pool:
    print(pool.submit(os.getpid).result(), flush=True)
    pool.submit(time.sleep, 100).result()
"""


def test_children_do_not_outlive_a_parent_that_is_killed():
    with subprocess.Popen([sys.executable, "-c", PARENT], stdout=subprocess.PIPE) as parent:
        child = int(parent.stdout.readline())
        parent.kill()
        # The children hold standard output open, so it ends only when they have.
        assert parent.communicate(timeout=60) == (b"", None)
    assert child != parent.pid


def test_garbage_is_collected_again_after_a_start_even_if_it_fails():
    with pytest.raises(ImportError), starting_up():
        assert not gc.isenabled()
        raise ImportError
    assert gc.isenabled()
