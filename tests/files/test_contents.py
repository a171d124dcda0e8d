"""Tasks and their content, from events, columns and Label Studio's exports."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamagg import Campaign, Retract
from streamagg.contract.content import MAX_ADDRESS, MAX_CONTENT_TEXT
from streamagg.contract.errors import InputError
from streamagg.files.content import content_of, is_content
from streamagg.files.read import read_events
from streamagg.files.reading import Reading

EXPORTS = Path(__file__).parent / "exports"
PHOTO = "https://example.org/a.JPG?size=2"


def read(path, **options):
    """Each task's content, and the number of answers."""
    events = read_events(path, None, Reading(**options))
    contents = {event.task: event.content for event in events if event.type == "task"}
    return contents, sum(event.type == "answer" for event in events)


def export(data, **more):
    result = [{"from_name": "bird", "value": {"choices": ["wren"]}}]
    return json.dumps(
        [{"id": 1, "data": data, "annotations": [{"id": 1, "result": result}]} | more]
    )


@pytest.mark.parametrize(
    ("data", "content"),
    [
        ({"review": " Fine. "}, {"text": "Fine."}),
        ({"$undefined$": PHOTO, "n": 3}, {"image": PHOTO, "text": "3"}),
        ({"photo": "s3://bucket/17"}, {"image": "s3://bucket/17"}),
        ({"audio": "/data/upload/1/a.wav"}, {"url": "/data/upload/1/a.wav"}),
        ({"a": "Hi", "b": [{"who": "é"}], "c": None}, {"text": 'a: Hi\nb: [{"who": "é"}]'}),
        ({"left": "a.png", "right": "b.png"}, {"image": "a.png", "text": "b.png"}),
        ({"image": "data:image/png;base64," + "A" * MAX_ADDRESS, "q": "What?"}, {"text": "What?"}),
        ({"text": "x" * 2 * MAX_CONTENT_TEXT}, {"text": "x" * (MAX_CONTENT_TEXT - 1) + "…"}),
        ({"text": "Hi", "Label": "wren", "ground_truth": "wren", "bird": "wren"}, {"text": "Hi"}),
        ({"text": "🐦 \\ud83d \ud83d"}, {"text": "🐦 \\ud83d \ufffd"}),
        ("Hi", {"text": "Hi"}),
        (None, None),
    ],
)
def test_label_studios_data_becomes_content_and_costs_no_answer(save, data, content):
    assert read(save(export(data))) == ({"1": content}, 1)


SCALARS = st.none() | st.floats() | st.integers() | st.text(max_size=5)
LONG = st.sampled_from(["x", "https://a/", "data:image/png;"]).map(
    lambda start: start + "x" * 30_000
)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    st.dictionaries(
        st.sampled_from(["text", "image", "url", ""]), SCALARS | LONG | st.lists(SCALARS)
    )
)
def test_any_data_gives_valid_content(data):
    assert is_content(content_of(data))


def test_an_unannotated_task_is_declared(save):
    photos = {"1": {"image": "a.jpg"}, "2": {"image": "b.jpg"}, "3": {"image": "c.jpg"}}
    assert read(EXPORTS / "label-studio.json") == (photos, 5)
    assert read(save(export({"text": "Hi"}, annotations=[]))) == ({"1": {"text": "Hi"}}, 0)


def test_a_flat_export_shows_no_column_that_may_be_an_answer(save):
    text = (
        "id,annotation_id,annotator,lead_time,photo,caption,bird,comment\n"
        "1,1,7,2.5,a.jpg,At dawn,wren,A wren for sure\n"
        "2,,,,b.jpg,At dusk,,\n"
    )
    assert read(save(text), question="bird") == (
        {"1": {"text": "At dawn", "image": "a.jpg"}, "2": {"text": "At dusk", "image": "b.jpg"}},
        1,
    )


def test_an_export_undoes_no_edit_and_no_deletion():
    campaign = Campaign()
    campaign.task(1, text="Edited")
    campaign.add(Retract(task="3", all=True))
    campaign.add(read_events(EXPORTS / "label-studio.json"))
    assert [campaign.content(task) for task in (1, 2)] == [{"text": "Edited"}, {"image": "b.jpg"}]
    assert list(campaign.labels().index) == ["1", "2"]


def test_task_events_in_json_lines_are_made_to_fit(save, caplog):
    contents = [{"url": "a"}, None, "Hi", {"title": "Hi"}, {"text": "x" * 30_000, "image": PHOTO}]
    events = [{"type": "task", "task": n, "content": own} for n, own in enumerate(contents)]
    path = save("\n".join(map(json.dumps, [*events, {"task": 0, "worker": "a", "label": "x"}])))
    cut = {"text": "x" * (MAX_CONTENT_TEXT - 1) + "…", "image": PHOTO}
    fitted = {"0": {"url": "a"}, "1": None, "2": {"text": "Hi"}, "3": {"text": "Hi"}, "4": cut}
    assert read(path) == (fitted, 1)
    assert "made to fit: 3, from line 3" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "task,worker,label,Tweet\n1,a,x,\n1,b,x,Hi\n",
        "task,Tweet,ann,bo\n1,Hi,x,x\n",
        '{"task":1,"worker":"a","label":"x","Tweet":"Hi"}\n{"task":1,"worker":"b","label":"x"}',
    ],
)
def test_columns_names_the_content(save, text):
    assert read(save(text), columns="text=tweet") == ({"1": {"text": "Hi"}}, 2)
    with pytest.raises(InputError, match="--columns names 'toot'"):
        read(save(text), columns="text=toot")


def test_columns_picks_among_an_exports_data_or_leaves_all_out(save):
    path = save(export({"review": "Fine", "stars": 5}))
    assert read(path, columns="text=review") == ({"1": {"text": "Fine"}}, 1)
    assert read(path, columns="text=") == ({"1": None}, 1)


def test_a_row_with_several_tasks_has_no_content_for_each(save):
    text = (
        "HITId,AssignmentId,WorkerId,Input.photo1,Input.photo2,Answer.bird1,Answer.bird2\n"
        "h,a,w,a.jpg,b.jpg,wren,wren\n"
    )
    with pytest.raises(InputError, match="line 2: this holds several tasks"):
        read(save(text), columns="image=Input.photo1")
