"""A daemon that serves a described machine."""

import json

import pytest

from harness import BAD_INPUT, BUILD_DIR, NO_DEVICE, ROOT, npy, run

EXAMPLE = ROOT / "deploy/examples/eight-gpus.yaml"
GIB = 1 << 30


def simulate(broker, devices, *options):
    path = broker.folder / "machine.json"
    path.write_text(json.dumps({"devices": devices}, indent=2))
    broker.start("--simulate", path, *options)


def test_example_is_served_without_any_driver(unstarted):
    unstarted.start("--simulate", EXAMPLE, "--driver-dir", unstarted.folder / "missing")
    listed = unstarted.query("devices")
    *gpus, cpu = listed["devices"]
    assert [(gpu["id"], gpu["numa_node"]) for gpu in gpus] == [
        (f"gpu{i}", i // 4) for i in range(8)
    ]
    assert all(int(gpu["memory_bytes"]) == 80 * GIB for gpu in gpus)
    assert (cpu["type"], cpu["units"]) == ("cpu", 64)
    assert all(device["simulated"] for device in listed["devices"])
    drivers = [(d["name"], d["available"], d["reason"]) for d in listed["drivers"]]
    assert drivers == [("cuda", True, "simulated"), ("native_cpu", True, "simulated")]
    assert "the devices are simulated" in unstarted.log()

    for domain, units in [("numa", 32), ("L3_cache", 8)]:
        lease = unstarted.query("lease", "acquire", "--device", "cpu", "--affinity", domain)
        assert len(lease["partitions"][0]["units"]) == units
    source = unstarted.folder / "in.npy"
    source.write_bytes(npy([[0, 1, 0], [0, 0, 0]]))
    assert [int(size) for size in unstarted.query("nonzero", source)["shape"]] == [6, 2]
    assert unstarted.driver_pids() == []
    assert unstarted.stop() == 0


def test_ids_and_order_are_as_written(unstarted):
    ids = ["Zed", "a.b", "né"]
    backends = ["opencl", "tpu", "opencl"]
    pairs = zip(ids, backends, strict=True)
    simulate(unstarted, [{"id": id_, "backend": name, "type": "gpu"} for id_, name in pairs])
    assert [device["id"] for device in unstarted.query("devices")["devices"]] == ids
    for selector, expected in [("default", "Zed"), ("zed", "Zed"), ("tpu", "a.b"), ("né", "né")]:
        assert unstarted.query("select", "--device", selector)["selected"] == expected


def test_empty_inventory_is_served(unstarted):
    simulate(unstarted, [])
    assert unstarted.query("devices")["devices"] == []
    assert "No device of requested type available." in unstarted.fails(NO_DEVICE, "select")


def test_simulated_and_real_leases_never_meet(unstarted):
    leases = []
    for options in [[], ["--simulate", EXAMPLE]]:
        unstarted.start(*options)
        assert unstarted.lease_ids() == []
        leases.append((options, unstarted.acquire()["id"]))
        unstarted.stop()
    for options, lease in leases:
        unstarted.start(*options)
        assert unstarted.lease_ids() == [lease]
        unstarted.stop()


def test_setting_in_the_configuration(unstarted):
    config = unstarted.folder / "config.yaml"
    config.write_text(f"simulate: {EXAMPLE}\nmemory: {{reserve: 1GiB}}\n")
    unstarted.start("--config", config)
    assert int(unstarted.query("devices")["devices"][0]["leasable_memory_bytes"]) == 79 * GIB


def test_thousands_of_devices_do_not_flood_the_log(unstarted):
    devices = [{"id": f"g{i}", "backend": "cuda", "type": "gpu"} for i in range(3000)]
    absent = ",".join(str(number) for number in range(5000, 5500))
    simulate(unstarted, devices, "--allow", f"cuda:*,{absent}")
    log = unstarted.log()
    assert len(log.splitlines()) < 100
    assert "2968 more devices" in log
    assert "468 more warnings" in log
    assert len(unstarted.query("devices")["devices"]) == 3000
    assert unstarted.query("select", "--device", "gpu:2999")["selected"] == "g2999"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (None, "can't read the simulation"),
        ("devices:\n- id: a\n  bakend: cuda\n", "machine.yaml, line 3: 'bakend'"),
        ('{"devices": []},', "not YAML"),
    ],
)
def test_bad_file(unstarted, text, words):
    path = unstarted.folder / "machine.yaml"
    if text is not None:
        path.write_text(text)
    places = ["--listen", unstarted.address, "--state-dir", unstarted.state_dir]
    done = run([BUILD_DIR / "bin/devbrokerd", *places, "--simulate", path], timeout=30)
    assert done.returncode == BAD_INPUT
    assert words in done.stderr
    assert not unstarted.socket.exists()
