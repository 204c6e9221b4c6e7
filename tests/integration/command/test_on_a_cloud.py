"""What the command says where machines cost money."""

from tests.support.clouds import both_clouds
from tests.support.command import at_a_terminal, skylaunch
from tests.support.runtime_image import boot_with_runtime


def test_the_question_has_the_price_and_the_same_line_again_prints_at_most_eight_lines(bed, tmp_path):
    boot_with_runtime(bed, "dev")
    with both_clouds(tmp_path, bed) as clouds:
        user = clouds.controller()
        (user.folder / "task.yaml").write_text("{resources: {infra: aws, cpus: 2}, setup: 'true', run: echo hello}")
        launch = ("launch", "-c", "dev", "task.yaml", "--catalog-dir", clouds.variables["sky_catalog_dir"])
        launch += ("--package-index", bed.variables["sky_package_index"], "--ports", "8080", "--ports", "9000")
        launch += ("-i", "10", "--watchdog-minutes", "90", "--max-total-cost", "20")
        with at_a_terminal(user, *launch, "--max-hours", "8") as terminal:
            terminal.expect(", for $0.20 an hour? [Y/n] ")
            terminal.type("\n")
            assert terminal.wait() == 0, terminal.shown
        assert "Lifetime: the cluster is stopped after 8 h, even mid-job." in terminal.shown

        again = skylaunch(user, *launch, "--max-hours", "8")
        assert again.out == "[rank 0] hello\n"
        assert len(again.err.splitlines()) <= 8, again.err
        for part in ("$0.20 an hour.", "It stops after 10 idle minutes", "Port 8080 is at", "Port 9000 is at"):
            assert part in again.err
        assert "stopped after 4 h" in skylaunch(user, *launch, "--max-hours", "4").err

        assert skylaunch(user, "stop", "-y", "dev").out.startswith("Stopped the cluster 'dev'")
        assert skylaunch(user, "start", "dev", status=1).err.endswith(", for $0.20 an hour?\n")
        assert skylaunch(user, "down", "-y", "dev").out.startswith("Deleted the cluster 'dev'")


def test_the_question_for_a_managed_job_tells_of_the_controllers_machine(tmp_path):
    with both_clouds(tmp_path) as clouds:
        prices = ("--catalog-dir", clouds.variables["sky_catalog_dir"])
        refused = skylaunch(clouds.controller(), "jobs", "launch", "--cpus", "2", *prices, "true", status=1)
    assert "There is no jobs controller yet. It takes a small machine of its own on gcp/us-central1" in refused.err
    assert refused.err.endswith("Add -y to agree: Launch the managed job?\n")
