import pytest
import torch

from nextbest.spec.study import StudySpec
from nextbest.studies import definition
from nextbest.studies.definition import Definition, keep_definition
from nextbest.worker import compute
from nextbest.worker.contract import Snapshot
from tests.support.api import spec


@pytest.mark.parametrize(("device", "auto"), [("auto", True), ("cpu", False)])
def test_only_auto_lets_the_optimiser_choose_its_device(device, auto, monkeypatch):
    def stop_here(_problem, _device, **options):
        raise LookupError(options)

    monkeypatch.setattr(compute, "optimizer_for", stop_here)
    computer = compute.Computer(device, torch.get_num_threads())
    with pytest.raises(LookupError) as built:
        computer(Snapshot("id", "ask", [], None, None))
    assert built.value.args == ({"auto": auto},)


def test_long_values_count_towards_the_size_of_the_spec_cache():
    values = [letter * 500_000 for letter in "abcd"]
    parameters = [{"name": "x", "type": "categorical", "values": values}]
    large = Definition.of(StudySpec.model_validate(spec("s", parameters)))
    for study_id in range(200):
        keep_definition(str(study_id), 1, large)
    assert len(definition._cache) <= definition.CACHED_BYTES / 2_000_000
