import msgspec
import pytest
from support import edit_json

import ci_lib as ci
from ci_lib.__main__ import main
from ci_lib.paths import SHIPPED_RESULTS
from ci_lib.results import read_folder
from ci_lib.verification import compare, verify

NAME = "smoke/mixed/A/0"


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


def test_too_few_seeds_on_other_hardware_confirm_nothing(folder, run):
    edit_json(folder / f"{run.key}.json", lambda r: r["provenance"].update(processor="other"))
    (check,) = verify([NAME], results=folder)
    assert check.passed is None and "UNCHECKED" in str(check)


def test_on_other_hardware_the_spread_over_seeds_decides():
    records = ci.sweep(ci.plan("small", 10, "standard", "B"))
    replace = msgspec.structs.replace
    # Another seed stands in for a retraining that has drifted as far as it can.
    drifted = replace(records[1], provenance=replace(records[1].provenance, processor="other"))
    honest = compare(records[0], drifted, records)
    assert honest.passed and "spread over 9 other seeds" in honest.test

    key, own = next(iter(records[0].heads.items()))
    boast = replace(
        own,
        correct=[
            n // 2 if c == 0 else c
            for c, n in zip(own.correct, records[0].test_images, strict=True)
        ],
    )
    doctored = replace(records[0], heads=records[0].heads | {key: boast})
    assert compare(doctored, drifted, records).passed is False


def test_honest_runs_in_another_precision_pass():
    records = [each for each in read_folder(SHIPPED_RESULTS) if each.study == "reproduction"]
    shipped = {record.key: record for record in records}
    for record in read_folder(SHIPPED_RESULTS / "float32"):
        check = compare(shipped[record.key], record, records)
        assert check.passed and "spread" in check.test, check
