"""`devbroker run` and `lease env`: what a program is given, and how it and its lease end."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from harness import BAD_INPUT, FAILED, eventually, has_ended, run
from run_support import (
    CANNOT_RUN,
    GPU0,
    NOT_FOUND,
    RUN_FAILED,
    Stage,
    is_free,
    is_stopped,
    only_lease,
    outlives_its_ttl,
    parent_of,
    start,
)


@pytest.fixture
def broker(unstarted):
    start(unstarted)
    return unstarted


@pytest.fixture
def stage(unstarted):
    with Stage(unstarted) as stage:
        yield stage


def run_on(broker, *program, flags=GPU0, **options):
    return run(broker.command("run", "--quiet", *flags, "--", *program), **options)


def variables(text):
    return dict(entry.split("=", 1) for entry in text.decode().split("\0")[:-1])


def acquire(broker, *flags):
    return broker.query("lease", "acquire", *GPU0, *flags)["id"]


def state_of(broker, lease):
    return broker.query("lease", "show", lease)["state"]


# What the program is given


def test_arguments_and_streams_are_the_programs(broker):
    words = ["--json", "--help", "--", "--server", "", "a b", "[x,y]", "run", "++"]
    done = run_on(broker, "sh", "-c", 'cat; printf "<%s>" "$@"', "sh", *words, stdin=b"in")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.decode() == "in" + "".join(f"<{word}>" for word in words)
    assert is_free(broker)


def test_variables_are_the_leases(broker):
    own = {"CUDA_VISIBLE_DEVICES": "7", "KEPT": "yes"}
    seen = variables(run_on(broker, "env", "-0", flags=[*GPU0, "--label", "a=b"], env=own).stdout)
    assert seen["CUDA_VISIBLE_DEVICES"].startswith("GPU-")
    assert (seen["KEPT"], seen["DEVBROKER_SERVER"]) == ("yes", broker.address)
    lease = broker.query("lease", "show", seen["DEVBROKER_LEASE"])
    assert (lease["use"], lease["labels"], lease["end_reason"]) == (
        "program",
        {"a": "b"},
        "released",
    )


@pytest.mark.parametrize("ignored", [[], [signal.SIGPIPE, signal.SIGCHLD, signal.SIGHUP]])
def test_signal_dispositions_and_mask_are_inherited(broker, ignored):
    def prepare():
        for number in ignored:
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])

    program = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]
    done = run_on(broker, *program, preexec_fn=prepare)
    assert (done.returncode, done.stdout) == (0, run(program, preexec_fn=prepare).stdout)


def test_descriptors_are_inherited_open_or_closed(broker):
    with (broker.folder / "extra").open("w") as extra:
        options = {"pass_fds": [extra.fileno()], "preexec_fn": lambda: os.close(0)}
        program = ["ls", "/proc/self/fd"]
        listed = run_on(broker, *program, **options).stdout
        assert listed == run(program, **options).stdout
        assert extra.fileno() in map(int, listed.split())


def test_a_reader_sees_the_end_when_the_program_closes_its_output(broker):
    command = broker.command("run", *GPU0, "--", "sh", "-c", "echo all; exec >&-; read line")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        assert job.stdout.read() == b"all\n"
        job.stdin.write(b"\n")
    assert job.returncode == 0


def test_advice_comes_with_a_weak_share_unless_quiet(broker):
    share = [*GPU0, "--share", "1/4"]
    done = run(broker.command("run", *share, "--", "true"))
    assert (done.returncode, done.stdout) == (0, b"")
    assert "mps" in done.stderr.lower()
    assert run_on(broker, "true", flags=share).stderr == ""


# Exit codes


@pytest.mark.parametrize(
    ("script", "code"),
    [("exit 3", 3), ("kill -TERM $$", -signal.SIGTERM), ("kill -KILL $$", -signal.SIGKILL)],
)
def test_it_exits_as_the_program_does(broker, script, code):
    assert run_on(broker, "sh", "-c", script).returncode == code
    assert is_free(broker)


def test_a_program_that_cannot_run_gives_126_or_127(broker):
    script = broker.folder / "script"
    script.write_text("#!/no/such/interpreter\n")
    assert run_on(broker, script).returncode == CANNOT_RUN
    assert run_on(broker, broker.folder).returncode == CANNOT_RUN
    done = run_on(broker, "no-such-program")
    assert done.returncode == NOT_FOUND
    assert "'no-such-program'" in done.stderr
    assert broker.decisions() == []
    script.chmod(0o755)
    assert run_on(broker, script).returncode == NOT_FOUND
    assert is_free(broker)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ([], "name a program"),
        (["--"], "name a program"),
        (["python", "train.py", "--rate", "3"], "name a program after --"),
        (["python", "--", "train.py"], "write -- before 'python'"),
        (["--share", "5/4", "--", "true"], "--share"),
        (["--units", "99", "--", "true"], "99"),
        (["--lease", "lease-none", "--", "true"], "lease-none"),
        (["--lease", "x", "--share=1/2", "--", "true"], "--lease excludes --share"),
    ],
)
def test_its_own_failures_give_125(broker, words, complaint):
    done = run(broker.command("--json", "run", *words))
    assert (done.returncode, done.stdout) == (RUN_FAILED, b"")
    assert complaint in done.stderr


def test_no_daemon_gives_125(unstarted):
    assert "can't reach" in unstarted.fails(RUN_FAILED, "run", "--", "true")


# Waiting


def test_it_waits_in_line_and_a_signal_takes_it_out(broker, stage):
    held = acquire(broker)
    assert run_on(broker, "true").returncode == RUN_FAILED
    first = stage.run([*GPU0, "--wait", "1m"], ["true"])
    first.says("place 1")
    second = stage.run([*GPU0, "--wait", "1m"], ["sh", "-c", "exit 7"])
    second.says("place 2")
    first.terminate()
    assert first.end() == -signal.SIGTERM
    second.says("place 1")
    broker.ok("lease", "release", held)
    assert second.end() == 7
    assert is_free(broker)


# Signals


@pytest.mark.parametrize("name", ["SIGHUP", "SIGINT", "SIGTERM", "SIGUSR1"])
def test_a_signal_arrives_once_whether_sent_to_run_or_its_group(broker, stage, name):
    job, puppet = stage.play(GPU0, name)
    # With the guardian held up, a repeated signal can't merge with the first.
    guardian = parent_of(puppet.pid)
    os.kill(guardian, signal.SIGSTOP)
    eventually(lambda: is_stopped(guardian))
    os.killpg(job.pid, signal.Signals[name])
    puppet.caught(name)
    os.kill(guardian, signal.SIGCONT)
    assert puppet.signals_up_to_now(job.pid) == [name]
    job.send_signal(signal.Signals[name])
    eventually(lambda: puppet.lines().count(name) == 2)


def test_a_groups_signal_is_passed_to_a_program_that_left_the_group(broker, stage):
    puppet = stage.puppet()
    job = stage.run(GPU0, ["setsid", *puppet.command])
    assert os.getpgid(puppet.pid) != job.pid
    os.killpg(job.pid, signal.SIGINT)
    assert job.end() == -signal.SIGINT


def blocks(pid, number):
    mask = Path(f"/proc/{pid}/status").read_text().split("SigBlk:")[1].split()[0]
    return int(mask, 16) >> (number - 1) & 1


def test_it_stops_and_goes_on_with_the_program(broker, stage):
    job, puppet = stage.play(GPU0)
    for target, stop in [(puppet.pid, signal.SIGSTOP), (job.pid, signal.SIGTSTP)]:
        os.kill(target, stop)
        eventually(lambda: is_stopped(job.pid) and is_stopped(puppet.pid))
        os.kill(target, signal.SIGCONT)
        eventually(lambda: not is_stopped(job.pid) and not is_stopped(puppet.pid))
        # It has let the signal in to stop itself, and passes it on only once it blocks it again.
        eventually(lambda: blocks(job.pid, signal.SIGTSTP))


# Endings


@pytest.mark.parametrize("stubborn", [False, True])
def test_what_the_program_leaves_is_ended_before_the_release(broker, stage, stubborn):
    flags = [*GPU0, "--grace", "0.1s" if stubborn else "1h"]
    job, puppet = stage.play(flags, "daemon", *["SIGTERM"] * stubborn)
    os.kill(puppet.pid, signal.SIGUSR1)
    assert job.end() == -signal.SIGUSR1
    assert has_ended(puppet.daemon.pid)
    assert is_free(broker)
    assert ("left running" in job.said()) == stubborn


def test_sigterm_cuts_the_clearing_up_short(broker, stage):
    job, puppet = stage.play([*GPU0, "--grace", "1h"], "daemon", "SIGTERM")
    os.kill(puppet.pid, signal.SIGUSR1)
    puppet.daemon.caught("SIGTERM")
    eventually(lambda: job.terminate() or job.poll() is not None)
    assert job.end() == -signal.SIGUSR1
    eventually(lambda: is_free(broker))
    assert has_ended(puppet.daemon.pid)


def test_a_lost_lease_keeps_its_units_until_the_last_process_is_gone(broker, stage):
    job, puppet = stage.play([*GPU0, "--grace", "1h"], "daemon", "SIGTERM")
    lease = only_lease(broker)["id"]
    os.kill(puppet.daemon.pid, signal.SIGSTOP)
    broker.ok("lease", "revoke", lease)
    puppet.caught("SIGTERM")
    puppet.daemon.caught("SIGTERM")
    job.says("revoked")
    os.kill(puppet.pid, signal.SIGKILL)
    eventually(lambda: has_ended(puppet.pid))
    assert state_of(broker, lease) == "ending"
    assert not is_free(broker)
    os.kill(puppet.daemon.pid, signal.SIGKILL)
    assert job.end() == -signal.SIGKILL
    eventually(lambda: is_free(broker))


def test_preemption_gives_notice_then_sigterm_then_sigkill(broker, stage):
    job, puppet = stage.play([*GPU0, "--preemptible", "--grace", "1s"], "daemon", "SIGTERM")
    gone = f"test ! -e /proc/{puppet.pid} -a ! -e /proc/{puppet.daemon.pid}"
    winner = stage.run([*GPU0, "--priority", "1", "--wait", "1m"], gone.split())
    job.says("preempting")
    assert (job.end(), winner.end()) == (-signal.SIGKILL, 0)
    assert puppet.lines()[1:] == ["SIGTERM"]


def test_a_full_standard_error_does_not_delay_the_ending(broker, stage):
    puppet = stage.puppet("SIGTERM")
    reader, writer = os.pipe2(os.O_NONBLOCK)
    os.write(writer, bytes(1 << 22))
    os.set_blocking(writer, True)
    command = broker.command("run", "-q", *GPU0, "--grace", "0s", "--", *puppet.command)
    with subprocess.Popen(command, stderr=writer):
        try:
            assert puppet.pid
            broker.ok("lease", "revoke", only_lease(broker)["id"])
            eventually(lambda: has_ended(puppet.pid) and is_free(broker))
        finally:
            os.close(reader)
            os.close(writer)


@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_killing_run_ends_the_program_and_frees_the_units(broker, stage, kill):
    job, puppet = stage.play([*GPU0, "--ttl", "1h", "--grace", "1h"], "daemon", "SIGTERM")
    guardian = parent_of(puppet.pid)
    kill(job.pid, signal.SIGKILL)
    eventually(lambda: is_free(broker))
    assert has_ended(puppet.pid)
    assert has_ended(puppet.daemon.pid)
    eventually(lambda: has_ended(guardian))


@pytest.mark.parametrize("stopped", [False, True])
def test_killing_the_guardian_has_run_end_the_program(broker, stage, stopped):
    job, puppet = stage.play([*GPU0, "--ttl", "1h"], "daemon", "SIGTERM")
    if stopped:
        os.killpg(job.pid, signal.SIGTSTP)
        eventually(lambda: is_stopped(job.pid))
    os.kill(parent_of(puppet.pid), signal.SIGKILL)
    eventually(lambda: is_free(broker))
    assert has_ended(puppet.pid)
    assert has_ended(puppet.daemon.pid)
    assert job.end() == RUN_FAILED
    assert "guardian" in job.said()


def test_killing_all_that_name_the_program_spares_the_guardian(broker, stage):
    job, puppet = stage.play([*GPU0, "--ttl", "1h"], "daemon")
    guardian = parent_of(puppet.pid)
    named = [
        pid
        for pid in (job.pid, guardian, puppet.pid)
        if b"run_puppet.py" in Path(f"/proc/{pid}/cmdline").read_bytes()
    ]
    assert named == [job.pid, puppet.pid]
    for pid in reversed(named):
        os.kill(pid, signal.SIGKILL)
    eventually(lambda: is_free(broker))
    assert has_ended(puppet.daemon.pid)


# Restarts


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_restart_longer_than_the_ttl_does_not_disturb_the_program(broker, stage, stop):
    job, puppet = stage.play(["-q", *GPU0, "--ttl", "1s", "--grace", "1h"], "SIGTERM")
    lease = only_lease(broker)["id"]
    broker.stop(stop)
    with pytest.raises(subprocess.TimeoutExpired):
        job.wait(1.2)
    start(broker)
    outlives_its_ttl(broker)
    assert (puppet.signals_up_to_now(job.pid), job.said()) == ([], "")
    broker.ok("lease", "revoke", lease)
    puppet.caught("SIGTERM")
    assert not is_free(broker)


def test_an_ending_lease_keeps_its_units_across_a_restart(broker, stage):
    job, puppet = stage.play([*GPU0, "--grace", "1h"], "SIGTERM")
    broker.ok("lease", "revoke", only_lease(broker)["id"])
    puppet.caught("SIGTERM")
    broker.stop(signal.SIGKILL)
    start(broker)
    successor = stage.run([*GPU0, "--wait", "1m"], ["test", "!", "-e", f"/proc/{puppet.pid}"])
    successor.says("place 1")
    os.kill(puppet.pid, signal.SIGKILL)
    assert (job.end(), successor.end()) == (-signal.SIGKILL, 0)


# A lease that is held already


def test_a_named_lease_is_renewed_and_kept(broker, stage):
    lease = acquire(broker, "--ttl", "1s")
    job, _ = stage.play(["--lease", lease])
    outlives_its_ttl(broker)
    job.terminate()
    assert job.end() == -signal.SIGTERM
    eventually(lambda: is_free(broker))
    assert broker.query("lease", "show", lease)["end_reason"] == "expired"


def test_the_variable_names_a_lease_unless_there_is_a_request(broker):
    lease = acquire(broker, "--use", "program")
    show, env = ["printenv", "DEVBROKER_LEASE"], {"DEVBROKER_LEASE": lease}
    assert run_on(broker, *show, flags=[], env=env).stdout.decode() == lease + "\n"
    other = run_on(broker, *show, flags=["--device", "cpu"], env=env)
    assert other.returncode == 0
    assert lease not in other.stdout.decode()
    assert broker.lease_ids() == [lease]
    broker.ok("lease", "release", lease)
    assert "released" in run_on(broker, "true", flags=[], env=env).stderr


def test_a_share_for_jobs_takes_no_program(broker):
    lease = acquire(broker, "--share", "1/2")
    assert "--use program" in broker.fails(RUN_FAILED, "run", "--lease", lease, "--", "true")
    assert "--use program" in broker.fails(FAILED, "lease", "env", lease)
    assert "jobs" in broker.fails(BAD_INPUT, "lease", "acquire", "--use", "both")


def test_lease_env_gives_a_shell_what_run_gives_a_program(broker):
    lease = acquire(broker, "--use", "program", "--share", "1/2")
    socket = broker.folder / "it's $(odd) `x`\n.sock"
    socket.symlink_to(broker.socket)
    command = [broker.command()[0], "--server", f"./{socket.name}", "lease", "env", lease]
    settings = json.loads(run([*command, "--json"], cwd=broker.folder).stdout)
    assert settings["environment"]["DEVBROKER_SERVER"] == f"unix:{broker.folder}/./{socket.name}"

    stale = dict.fromkeys(settings["unset_environment"], "stale")
    shell = run(
        ["sh", "-c", 'eval "$("$@")"; env -0', "sh", *command], cwd=broker.folder, env=stale
    )
    seen = variables(shell.stdout)
    assert seen.items() >= settings["environment"].items()
    assert not seen.keys() & stale.keys()
    assert settings["advice"][0] in shell.stderr

    ran = variables(run_on(broker, "env", "-0", flags=["--lease", lease], env=stale).stdout)
    assert ran.items() >= (settings["environment"] | {"DEVBROKER_SERVER": broker.address}).items()
    assert not ran.keys() & stale.keys()
    broker.ok("lease", "release", lease)
    assert "released" in broker.fails(FAILED, "lease", "env", lease)


# MPS, with a stand-in for its control program that knows the puppet and a stranger as clients

CONTROL = """#!/bin/sh
read command server client
case $command in
  get_server_list) echo 40 ;;
  get_client_list) echo 1; head -n 1 {puppet} ;;
  terminate_client)
    kill -0 "$client" && echo "$CUDA_MPS_PIPE_DIRECTORY $server $client" >> {record}
    {then} ;;
esac
"""


@pytest.mark.parametrize(
    ("revoked", "caught", "then"),
    [
        (False, [], "echo 0"),
        (True, [], "echo 0"),
        (True, ["SIGTERM"], "echo 0"),
        (True, ["SIGTERM"], "exec sleep 600"),
    ],
)
def test_mps_ends_a_clients_work_before_a_signal_does(unstarted, stage, revoked, caught, then):
    start(unstarted, "mps: [gpu0]")
    puppet, record = stage.puppet(*caught), unstarted.folder / "terminated"
    control = unstarted.folder / "nvidia-cuda-mps-control"
    control.write_text(CONTROL.format(puppet=puppet.command[3], record=record, then=then))
    control.chmod(0o755)
    env = {"PATH": f"{unstarted.folder}:{os.environ['PATH']}"}
    job = stage.run([*GPU0, "--share", "1/4", "--grace", "0.1s"], puppet.command, env)
    assert puppet.pid
    lease = only_lease(unstarted)
    if revoked:
        unstarted.ok("lease", "revoke", lease["id"])
    else:
        job.terminate()
    assert job.end() == (-signal.SIGKILL if caught else -signal.SIGTERM)
    pipes = lease["program_settings"]["environment"]["CUDA_MPS_PIPE_DIRECTORY"]
    assert record.read_text() == f"{pipes} 40 {puppet.pid}\n"
