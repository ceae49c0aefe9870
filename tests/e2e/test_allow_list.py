"""Which devices the daemon shows, and where it reads that from."""

from pathlib import Path

import pytest

from harness import BAD_INPUT, BUILD_DIR, NO_DEVICE, ROOT, SELECTOR, run

EXAMPLE = ROOT / "deploy/examples/eight-gpus.yaml"
VARIABLE = "ONEAPI_DEVICE_SELECTOR"


def shown(broker):
    return [device["id"] for device in broker.query("devices")["devices"]]


def refusal(broker, *arguments, env=None):
    places = ["--listen", broker.address, "--state-dir", broker.state_dir]
    done = run([BUILD_DIR / "bin/devbrokerd", *places, *arguments], env=env, timeout=30)
    assert done.returncode == BAD_INPUT, done.stderr
    assert not broker.socket.exists()
    return done.stderr


def config(broker, text):
    path = broker.folder / "config.yaml"
    path.write_text(text)
    return ["--config", path]


def test_flag_beats_file_beats_environment(unstarted, monkeypatch):
    file = config(unstarted, "allow: cuda:1\n")
    for variable, options, expected in [
        ("cuda:0", [], "gpu0"),
        ("nonsense", file, "gpu1"),
        ("nonsense", [*file, "--allow", "cuda:2"], "gpu2"),
    ]:
        monkeypatch.setenv(VARIABLE, variable)
        unstarted.start("--simulate", EXAMPLE, *options)
        assert shown(unstarted) == [expected]
        unstarted.stop()


@pytest.mark.parametrize(
    ("text", "words"), [("", "'>><<': it is empty"), ("cuda:gpx", "'cuda:>>gpx<<'")]
)
def test_error_names_where_the_list_came_from(unstarted, text, words):
    words = f"invalid allow-list {words}"
    assert f"--allow: {words}" in refusal(unstarted, "--allow", text)
    assert f"{VARIABLE}: {words}" in refusal(unstarted, env={VARIABLE: text})
    file = config(unstarted, f"insecure: false\nallow: '{text}'\n")
    assert f"config.yaml, line 2: allow: {words}" in refusal(unstarted, *file)


@pytest.mark.parametrize("text", ["*:gpu", "!cuda:*", "!cuda:0; hip:0"])
def test_list_that_yaml_would_misread_needs_quotes(unstarted, text):
    assert "in quotes" in refusal(unstarted, *config(unstarted, f"allow: {text}\n"))


def test_what_is_not_there_is_a_warning(unstarted):
    unstarted.start("--simulate", EXAMPLE, "--allow", "hip:*;cuda:8,0.*;!cuda:1.0")
    assert shown(unstarted) == []
    warnings = "\n".join(line for line in unstarted.log().splitlines() if " warning: " in line)
    for words in ["hip has no device", "has 8 devices", "no sub-devices", "the whole root"]:
        assert words in warnings
    unstarted.fails(NO_DEVICE, "lease", "acquire")


def test_hidden_device_cannot_be_named_and_the_rest_are_renumbered(unstarted):
    unstarted.start("--simulate", EXAMPLE, "--allow", "!cuda:0,1")
    assert unstarted.query("select", "--device", "gpu:0")["selected"] == "gpu2"
    unstarted.fails(NO_DEVICE, "lease", "acquire", "--device", "gpu0")


def test_sub_device_draws_on_its_parent(unstarted):
    unstarted.start("--simulate", EXAMPLE, "--allow", "native_cpu:0,0.*,0.1.3")
    lease = unstarted.query("lease", "acquire", "--device", "host.1.3")
    assert lease["partitions"][0]["units"] == list(range(56, 64))
    free = {d["id"]: d["free_units"] for d in unstarted.query("devices")["devices"]}
    assert free == {"host": 56, "host.0": 32, "host.1": 24, "host.1.3": 0}
    unstarted.fails(NO_DEVICE, "lease", "acquire", "--device", "host")


def test_lease_carries_on_when_its_device_is_hidden(unstarted):
    unstarted.start()
    lease = unstarted.acquire()["id"]
    unstarted.stop()
    unstarted.start("--allow", "!*:*")
    assert shown(unstarted) == []
    assert unstarted.nonzero([0, 1], "--lease", lease).tolist() == [[1]]


def test_job_runs_on_an_exposed_part_of_the_real_cpu(unstarted):
    unstarted.start("--allow", "native_cpu:0.*")
    parts = shown(unstarted)
    if not parts:
        pytest.skip("needs a CPU that an affinity domain divides")
    assert parts[-1] == f"native_cpu-host.{len(parts) - 1}"
    lease = unstarted.query("lease", "acquire", "--device", parts[-1])["id"]
    assert unstarted.nonzero([0, 1], "--lease", lease).tolist() == [[1]]


def test_drivers_do_not_get_the_list(unstarted, monkeypatch):
    monkeypatch.setenv(VARIABLE, "*:*")
    unstarted.start()
    unstarted.nonzero([1], "--device", SELECTOR)
    environments = [Path(f"/proc/{pid}/environ").read_bytes() for pid in unstarted.driver_pids()]
    assert environments
    assert VARIABLE.encode() in Path(f"/proc/{unstarted.pid}/environ").read_bytes()
    assert not any(VARIABLE.encode() in environment for environment in environments)


def test_any_installed_driver_is_a_backend(unstarted):
    drivers = unstarted.folder / "drivers"
    drivers.mkdir()
    cpu_driver = BUILD_DIR / "libexec/devbroker/devbroker-driver-native_cpu"
    (drivers / "devbroker-driver-other").symlink_to(cpu_driver)
    assert ">>other<<" in refusal(unstarted, "--allow", "other:*")
    unstarted.start("--driver-dir", drivers, "--allow", "other:*")
    assert shown(unstarted) == ["other-host"]
