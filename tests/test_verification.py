import pytest
from support import edit_json

import ci_lib as ci
from ci_lib.__main__ import main
from ci_lib.experiments.files import SHIPPED_RESULTS
from ci_lib.experiments.frames import read_folder
from ci_lib.experiments.verifying import compare_means, verify

NAME = "smoke/mixed/A/0"


@pytest.mark.slow
def test_honest_records_are_equal(smoke_folder):
    checks = verify(count=2, scale="smoke", results=smoke_folder)
    assert [(check.passed, "equality" in check.test) for check in checks] == [(True, True)] * 2


def test_one_doctored_image_is_caught(folder, run, capsys):
    def doctor(record):
        correct = next(iter(record["heads"].values()))["correct"]
        correct[0] += 1 if correct[0] == 0 else -1

    edit_json(folder / f"{run.key}.json", doctor)
    assert main(["verify", NAME, "--results", str(folder)]) == 1
    assert "FAILED" in (said := capsys.readouterr().out) and "own.correct" in said


def test_a_record_under_another_seeds_name_is_caught(folder, run):
    edit_json(folder / f"{run.key}.json", lambda record: record.update(seed=7))
    with pytest.raises(ci.Problem, match="is not the run"):
        verify([run.key], results=folder)


def test_on_other_hardware_the_means_decide(folder, run):
    def elsewhere(record):
        record["provenance"]["processor"] = "other"

    def boast(record):
        for head in record["heads"].values():
            head["correct"] = record["test_images"]

    for change, passed in [(elsewhere, True), (boast, False)]:
        edit_json(folder / f"{run.key}.json", change)
        (check,) = verify([NAME], results=folder)
        assert check.passed == passed and "means" in check.test


def test_honest_runs_in_another_precision_pass_alone_and_together():
    shipped = {record.key: record for record in read_folder(SHIPPED_RESULTS)}
    twins = list(read_folder(SHIPPED_RESULTS / "float32"))
    for chosen in (twins, *([each] for each in twins)):
        assert compare_means([shipped[each.key] for each in chosen], chosen).passed
