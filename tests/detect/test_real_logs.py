"""Detection on public development files. The test files are scored only in benchmarks/."""

import tocsin


def test_darpa_week_4_from_week_1_without_labels(real_data):
    model = tocsin.train(real_data / "darpa98/w1_*", labels=False)
    result = tocsin.evaluate(real_data / "darpa98/w4_*", model)
    assert result.average_precision > 0.95
    assert result.false_incidents_per_day <= 10
    assert {"ipsweep", "portsweep", "pod", "neptune"} <= {a.attack_type for a in result.attacks if a.found}


def test_an_infected_device_judged_against_itself(real_data):
    top = tocsin.scan(real_data / "iot23/*34-1*").incidents[:2]
    assert [(i.attack_type, i.services[0]) for i in top] == [("flood", "80/tcp"), ("beacon", "6667/tcp")]


def test_a_benign_device_gives_nothing_to_act_on(real_data):
    assert "act" not in {incident.priority for incident in tocsin.scan(real_data / "iot23/*Honeypot*")}


def test_a_host_open_to_the_internet_gives_a_short_list(real_data):
    found = tocsin.scan(real_data / "stratosphere/008*")
    assert 1 <= len(found) <= 10
    assert found.background[0].startswith("Background: 1,5")
