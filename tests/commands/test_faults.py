"""Real processes, killed, starved of disk and run against each other."""

import os
import random
import signal
import socket
import subprocess
import sys
import time

import pandas as pd
import pytest
import yaml

# Saving after every round makes it likely that a kill lands inside a save.
EAGER = """
import signal, wqjax.cli, wqjax.engine.checkpoints
signal.signal(signal.SIGINT, signal.default_int_handler)
wqjax.engine.checkpoints.Checkpoints.due = True
wqjax.cli.main()
"""
SETTINGS = {"horizon": 2, "training": {"members": 3, "steps": 60, "patience": None, "batch": 256}}


class Job:
    def __init__(self, folder):
        self.folder = folder

    def start(self, out, devices=2, first="", **variables):
        command = [sys.executable, "-c", first + EAGER, "forecast", "rivers.csv", "--config", "settings.yaml"]
        environment = os.environ | {"JAX_NUM_CPU_DEVICES": str(devices), "JAX_PLATFORMS": "cpu"} | variables
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen([*command, "--out", out], cwd=self.folder, env=environment, **pipes)

    def finish(self, out, **options):
        process = self.start(out, **options)
        output = process.communicate(timeout=300)[0]
        assert process.returncode == 0, output
        return output

    def forecasts(self, out):
        return (self.folder / out / "forecasts.csv").read_bytes()

    def saves(self, out):
        return {str(path) for path in (self.folder / out).glob("checkpoints/*/*")}

    def wait_for_a_save(self, process, out, whole=True):
        before, deadline = self.saves(out), time.monotonic() + 200
        while process.poll() is None and time.monotonic() < deadline:
            if any(name[-1].isdigit() or not whole for name in self.saves(out) - before):
                return
            time.sleep(0.002)


@pytest.fixture(scope="module")
def job(rivers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    rivers.to_csv(folder / "rivers.csv", index=False)
    (folder / "settings.yaml").write_text(yaml.safe_dump(SETTINGS))
    job = Job(folder)
    job.finish("whole")
    return job


def test_ten_kills_change_no_byte(job):
    moments, torn, out = random.Random(0), 0, 0
    for kill in range(10):
        process = job.start(f"killed-{out}")
        if kill % 5:
            job.wait_for_a_save(process, f"killed-{out}", whole=kill % 2)
        time.sleep(moments.uniform(0, 0.02 if kill % 2 == 0 else 0.4) if kill % 5 else moments.uniform(0, 3))
        process.kill()
        output = process.communicate()[0]
        assert "Traceback" not in output and "Error" not in output, output
        torn += any("tmp" in name.rsplit("/", 1)[-1] for name in job.saves(f"killed-{out}"))
        out += (job.folder / f"killed-{out}/forecasts.csv").exists()
    assert torn
    for number in range(out + 1):
        job.finish(f"killed-{number}")
        assert job.forecasts(f"killed-{number}") == job.forecasts("whole")


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_saves_at_once(job, stop):
    process = job.start(stop.name)
    job.wait_for_a_save(process, stop.name)
    process.send_signal(stop)
    output = process.communicate()[0]
    assert process.returncode != 0
    assert "Stopped and saved" in output and "Traceback" not in output
    assert "resuming after step" in job.finish(stop.name)
    assert job.forecasts(stop.name) == job.forecasts("whole")


@pytest.mark.parametrize("devices", [1, 6])
def test_a_run_resumes_under_another_device_count(job, devices):
    """Six devices hold three members, each with its batch split in two."""
    process = job.start(f"on-{devices}")
    job.wait_for_a_save(process, f"on-{devices}")
    process.kill()
    process.communicate()
    assert "resuming after step" in job.finish(f"on-{devices}", devices=devices)
    resumed, whole = (pd.read_csv(job.folder / out / "forecasts.csv") for out in (f"on-{devices}", "whole"))
    pd.testing.assert_frame_equal(resumed, whole, rtol=5e-3)


def test_a_second_process_is_kept_out(job):
    first = job.start("shared")
    job.wait_for_a_save(first, "shared")
    first.send_signal(signal.SIGSTOP)
    second = job.start("shared")
    output = second.communicate()[0]
    first.send_signal(signal.SIGCONT)
    first.communicate()
    assert (second.returncode, "Another process" in output) == (2, True)
    assert job.forecasts("shared") == job.forecasts("whole")


@pytest.mark.parametrize("most_bytes", [100_000, 4_000_000], ids=["in a checkpoint", "in the report"])
def test_a_full_disk_is_explained_and_loses_nothing(job, most_bytes):
    """A limit on file size makes the kernel refuse writes part-way, as a full disk does."""
    out = f"full-{most_bytes}"
    process = job.start(out, first=f"import resource as r; r.setrlimit(r.RLIMIT_FSIZE, ({most_bytes},) * 2)")
    output = process.communicate()[0]
    assert process.returncode == 2
    assert "disk space" in output and "Traceback" not in output
    assert not (job.folder / out / "report.html").exists()
    job.finish(out)
    assert job.forecasts(out) == job.forecasts("whole")


def gloo_listens_on_loopback():
    try:
        return all(found[4][0].startswith(("127.", "::1")) for found in socket.getaddrinfo(socket.gethostname(), None))
    except OSError:
        return False


@pytest.mark.skipif(not gloo_listens_on_loopback(), reason="this host's name is not a loopback address")
def test_two_hosts_resume_after_one_is_killed(job):
    def start_both():
        with socket.create_server(("127.0.0.1", 0)) as free:
            cluster = {"WQJAX_COORDINATOR": f"127.0.0.1:{free.getsockname()[1]}", "WQJAX_PROCESSES": "2"}
        return [job.start("hosts", devices=1, WQJAX_PROCESS=number, **cluster) for number in "01"]

    leader, follower = start_both()
    job.wait_for_a_save(leader, "hosts")
    follower.kill()
    for process in (follower, leader):
        process.communicate(timeout=200)
        assert process.returncode != 0
    for process in start_both():
        output = process.communicate(timeout=200)[0]
        assert process.returncode == 0, output
        assert "resuming after step" in output
    resumed, whole = (pd.read_csv(job.folder / out / "forecasts.csv") for out in ("hosts", "whole"))
    pd.testing.assert_frame_equal(resumed, whole, rtol=5e-3)
