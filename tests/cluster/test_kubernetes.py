import kubernetes_validate
import pytest

from causecast_server.server import GRACE_SECONDS
from causecast_server.settings import Settings
from tests.cluster.kubernetes import manifests
from tests.cluster.test_compose import run_privately


@pytest.mark.parametrize("version", ["1.30", "1.37"])
def test_the_manifests_fit_the_schema_and_a_misspelt_field_would_not(version):
    for manifest in manifests():
        assert kubernetes_validate.validate(manifest, version, strict=True) == version
    (deployment,) = manifests("Deployment")
    deployment["spec"]["template"]["spec"]["containers"][0]["readynessProbe"] = {}
    with pytest.raises(kubernetes_validate.ValidationError, match="readynessProbe"):
        kubernetes_validate.validate(deployment, version, strict=True)


def test_the_selectors_choose_the_servers_and_not_the_nightly_job():
    (deployment,), (nightly,) = manifests("Deployment"), manifests("CronJob")
    templates = deployment["spec"]["template"], nightly["spec"]["jobTemplate"]["spec"]["template"]
    for owner in (deployment, *manifests("Service"), *manifests("PodDisruptionBudget")):
        selector = owner["spec"]["selector"]
        wanted = selector.get("matchLabels", selector).items()
        assert [wanted <= one["metadata"]["labels"].items() for one in templates] == [True, False]


def test_every_variable_is_a_setting_and_a_server_has_time_to_stop():
    pod = manifests("Deployment")[0]["spec"]["template"]["spec"]
    given = {
        variable["name"].removeprefix("CAUSECAST_").lower(): variable.get("value")
        for variable in pod["containers"][0]["env"]
        if variable["name"].startswith("CAUSECAST_")
    }
    assert given.keys() <= Settings.model_fields.keys()
    needed = float(given["shutdown_delay_seconds"]) + Settings().drain_seconds + 2 * GRACE_SECONDS
    assert pod["terminationGracePeriodSeconds"] > needed


def test_the_containers_run_as_the_manifests_say(tmp_path):
    run_privately("tests.cluster.kubernetes", "compose.cluster.yaml", tmp_path)
