"""The times that `send` gives its events."""

import json
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from streamagg.cli.send import send
from streamagg.contract.errors import InputError
from streamagg.log.embedded.log import EmbeddedLog
from streamagg.log.topics import Topics


def test_only_the_rivals_of_a_future_event_are_dated_ahead(tmp_path, capsys):
    ahead = datetime.now(UTC).replace(microsecond=0) + timedelta(hours=9)
    file, gold = tmp_path / "a.csv", tmp_path / "gold.csv"
    file.write_text(f"task,worker,label,time\nt,a,x,{ahead:%Y-%m-%d %H:%M:%S}\nt,a,y,\nu,a,x,\n")
    gold.write_text("task,label\nt,x\n")
    with pytest.raises(InputError, match=r"line 2: .*--timezone"):
        send(file, gold=gold, data_dir=tmp_path)
    send(file, gold=gold, data_dir=tmp_path, timezone="+09:00")
    assert "still to come" not in capsys.readouterr().err
    file.write_text(file.read_text().replace(f"{ahead:%M:%S}", f"{ahead:%M:%S}Z"))
    send(file, gold=gold, data_dir=tmp_path)
    assert "still to come: 1, from line 2" in capsys.readouterr().err

    with closing(EmbeddedLog(tmp_path)) as log, closing(log.reader(Topics().answers)) as reader:
        times = [json.loads(record.value).get("time") for record in reader.drain()]
    assert [time and datetime.fromisoformat(time) for time in times] == [
        *(None, ahead - timedelta(hours=9), None, None),
        *(None, ahead, ahead + timedelta(milliseconds=1), None),
    ]
