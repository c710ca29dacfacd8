"""The calling program, the compilation cache, memory caps and the SLURM launcher."""

import logging
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import jax
import numpy as np
import optax
import psutil
import pytest
from flax import nnx

from wqjax import InputError, engine
from wqjax.engine import cluster, compiling, memory


def fit(**options):
    """Its loss is new each time, so it compiles or reads the cache."""

    def loss(module, x):
        return module(x)[:, 0] ** 2

    rows, module = np.ones((4, 1), "f"), nnx.Linear(1, 1, rngs=nnx.Rngs(0))
    return engine.fit([module], loss, rows, optimizer=optax.sgd(0.1), steps=2, batch=2, **options).train_loss


@pytest.mark.filterwarnings("error")
def test_the_cache_heals_holds_only_our_programs_and_leaves_settings_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(compiling.platformdirs, "user_cache_path", lambda name: tmp_path / name)
    monkeypatch.setattr(logging.root, "handlers", [])

    def settings():
        return dict(jax.config.values), jax.devices(), logging.getLogger("absl").level, list(logging.root.handlers)

    before, first = settings(), fit(checkpoints=tmp_path / "saved")
    assert settings() == before
    jax.jit(lambda x: x * 17)(1.0)
    entries = sorted((tmp_path / "wqjax").glob("*-cache"))
    assert [entry.name.split("-")[0] for entry in entries] == ["jit_start", "jit_train"]
    size = entries[1].stat().st_size
    os.truncate(entries[1], size // 2)
    assert fit() == first
    assert entries[1].stat().st_size > 0.9 * size


def test_the_cache_drops_what_was_used_longest_ago(tmp_path, monkeypatch):
    monkeypatch.setattr(compiling, "CACHE_BYTES", 25)
    for used, name in enumerate(["mine.txt", "b-cache", "a-cache", "c-cache"]):
        (tmp_path / name).write_bytes(bytes(10))
        os.utime(tmp_path / name, (used, used))
    compiling._trim(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a-cache", "c-cache", "mine.txt"]


@pytest.mark.parametrize(
    ("groups", "files", "variables"),
    [
        ("0::/job/step", {"job/step/memory.max": "max", "job/memory.max": 2**28}, {}),
        ("0::/", {"memory.max": 2**28}, {}),
        ("5:cpu:/x\n4:memory:/docker/abc", {"memory/memory.limit_in_bytes": 2**28}, {}),
        ("0::/", {}, {"SLURM_MEM_PER_NODE": "256"}),
        ("0::/", {}, {"SLURM_MEM_PER_NODE": "0", "SLURM_MEM_PER_CPU": "64", "SLURM_CPUS_ON_NODE": "4"}),
    ],
)
def test_the_memory_check_keeps_to_caps(groups, files, variables, tmp_path, monkeypatch):
    for name, content in {"groups": groups, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(memory, "MEMBERSHIPS", tmp_path / "groups")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    memory.require_memory(2**28, "It", "")
    with pytest.raises(InputError, match=r"there is 0\.3 GB in this"):
        memory.require_memory(2**28 + 1, "It", "")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces this limit")
def test_the_memory_check_keeps_to_ulimit():
    process = psutil.Process()
    usual = process.rlimit(psutil.RLIMIT_AS)
    process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + 10**9, usual[1]))
    try:
        limit, source = memory.memory_limit()
    finally:
        process.rlimit(psutil.RLIMIT_AS, usual)
    assert (limit, source) == (pytest.approx(1e9, rel=0.1), "left under ulimit")


def test_a_coordinator_that_no_other_host_could_reach_is_refused(monkeypatch):
    monkeypatch.setenv("WQJAX_COORDINATOR", "node1:20000")
    monkeypatch.setattr(socket, "gethostbyname", lambda name: "127.0.1.1")
    monkeypatch.setattr(jax.distributed, "initialize", lambda *_, **__: pytest.fail("it tried to join"))
    with pytest.raises(InputError, match="no other host can reach it"):
        cluster.join_cluster(1)


STAND_INS = {
    "scontrol": 'if [ "$1" = show ]; then printf "node1\\nnode2\\n"; else echo "scontrol $*" >> log; fi',
    "srun": """if [ "$1" = --nodes ]; then
      if [ "$6" = node1 ]; then echo "127.0.1.1 STREAM $9"; else printf "192.0.2.1 STREAM $9\\n192.0.2.1 DGRAM\\n"; fi
    else shift; exec "$@"; fi""",
    "scancel": 'kill -s "$2" "$(cat started)"',
    "wqjax": """echo "$WQJAX_COORDINATOR $*" >> log
    [ "$1" = exit ] && exit "$2"
    trap 'sleep 0.1; echo saved >> log; exit 143' TERM
    echo $$ > draft; mv draft started
    for _ in $(seq 500); do sleep 0.02; done""",
}


@pytest.mark.parametrize("words", ["exit 0", "exit 2", "train study.yaml"])
def test_the_launcher_requeues_at_the_time_limit_and_only_then(words, tmp_path):
    for name, script in STAND_INS.items():
        (tmp_path / name).write_text(f"#!/usr/bin/env bash\n{script}\n")
        (tmp_path / name).chmod(0o755)
    variables = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "SLURM_JOB_ID": "7", "SLURM_JOB_NODELIST": "node[1-2]"}
    launcher = Path(__file__).parents[2] / "scripts/slurm.sh"
    job = subprocess.Popen(["bash", launcher, *words.split()], cwd=tmp_path, env=os.environ | variables)
    while job.poll() is None and not (tmp_path / "started").exists():
        time.sleep(0.01)
    job.send_signal(signal.SIGUSR1)
    assert job.wait(timeout=20) == (2 if words == "exit 2" else 0)
    afterwards = [] if words.startswith("exit") else ["saved", "scontrol requeue 7"]
    assert (tmp_path / "log").read_text().splitlines() == [f"192.0.2.1:20007 {words}", *afterwards]
