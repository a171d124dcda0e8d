import os
import sys

import numpy as np
import pytest

from streamagg.errors import CorruptError, FormatError
from streamagg.store import blob
from streamagg.store.blob import pack
from streamagg.store.store import MissingBlobError, Store, StoreError


@pytest.fixture
def store(tmp_path):
    return Store(str(tmp_path / "a [new] folder"))


def save(store, offset, unchanged=None, campaign="c"):
    blobs = {campaign: pack({"at": offset}, {"x": np.arange(3)})}
    return store.save_checkpoint("j", 0, offset, {"n": offset}, blobs, unchanged or {})


def offsets(store, at_most=None):
    return [manifest.offset for manifest in store.manifests("j", 0, at_most)]


def files(root, kind):
    return sorted(root.rglob(f"{kind}/*"))


def crash_at_the_manifest(store, offset, monkeypatch):
    def replace(draft, target, real=os.replace):
        if target.endswith(".manifest"):
            raise KeyboardInterrupt
        real(draft, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", replace)
        with pytest.raises(KeyboardInterrupt):
            save(store, offset)


@pytest.mark.parametrize("scheme", ["", "file://", "memory://"])
@pytest.mark.parametrize("campaign", ["../../up", "é" * 2048], ids=["dots", "long"])
def test_a_checkpoint_comes_back(tmp_path, scheme, campaign):
    url = f"{scheme}{tmp_path}"
    assert offsets(Store(url)) == []
    saved = save(Store(url), 7, campaign=campaign)
    assert list(Store(url).manifests("j", 0)) == [saved]
    meta, arrays = Store(url).load_blob(saved, campaign)
    assert (saved.meta, meta, list(arrays["x"])) == ({"n": 7}, {"at": 7}, [0, 1, 2])
    assert [*Store(url).manifests("j", 1), *Store(url).manifests("k", 0)] == []


def test_three_manifests_are_kept_with_the_blobs_they_name(store, tmp_path):
    idle = save(store, -1, campaign="idle").blobs
    for offset in (8, 9, 10, 100):
        newest = save(store, offset, idle)
    assert offsets(store) == [100, 10, 9]
    assert offsets(store, at_most=10) == [10, 9]
    assert store.load_blob(newest, "idle")[0] == {"at": -1}
    assert len(files(tmp_path, "blobs")) == 4


def test_a_new_blob_outranks_an_unchanged_one(store):
    assert store.load_blob(save(store, 2, {"c": "gone"}), "c")[0] == {"at": 2}


def test_a_missing_blob_is_reported(store, tmp_path):
    first = save(store, 1, campaign="idle")
    files(tmp_path, "blobs")[0].unlink()
    with pytest.raises(CorruptError, match="missing"):
        store.load_blob(first, "idle")
    with pytest.raises(MissingBlobError):
        save(store, 2, first.blobs)
    assert offsets(store) == [1]


def test_what_a_crash_leaves_is_collected_once_it_is_not_newer(store, tmp_path, monkeypatch):
    crash_at_the_manifest(store, 5, monkeypatch)
    save(store, 4)
    assert offsets(store) == [4]
    assert len(files(tmp_path, "blobs")) == 2
    kept = [*store.manifests("j", 0), save(store, 6)]
    assert [path.name for path in files(tmp_path, "blobs")] == [m.blobs["c"] for m in kept]
    assert len(files(tmp_path, "manifests")) == 2


def test_a_stale_owner_spoils_nothing_newer(store):
    idle = save(store, 1, campaign="idle").blobs
    newer = [save(store, offset, idle) for offset in (20, 21, 22)]
    for offset in (2, 3, 4, 5):
        save(store, offset)
    assert offsets(store) == [22, 21, 20, 5, 4, 3]
    assert store.load_blob(newer[0], "idle")[0] == {"at": 1}


def test_damage_is_skipped_and_saving_again_repairs_it(store, tmp_path, caplog):
    save(store, 1)
    second = save(store, 2)
    for kind in ("manifests", "blobs"):
        path = files(tmp_path, kind)[-1]
        path.write_bytes(path.read_bytes()[:-1])
    assert offsets(store) == [1]
    assert "checksum" in caplog.text
    with pytest.raises(CorruptError, match="checksum"):
        store.load_blob(second, "c")
    save(store, 2)
    assert offsets(store) == [2, 1]
    assert store.load_blob(second, "c")[0] == {"at": 2}


def test_a_renamed_manifest_is_skipped(store, tmp_path):
    save(store, 1)
    (path,) = files(tmp_path, "manifests")
    path.rename(path.with_name(path.name.replace("1", "2")))
    assert offsets(store) == []


def test_an_unknown_format_halts_a_restore_and_is_not_collected(store, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(blob, "FORMAT_VERSION", 99)
        save(store, 1)
    with pytest.raises(FormatError, match="format 99"):
        offsets(store)
    save(store, 2)
    assert len(files(tmp_path, "blobs")) == 2


def test_weights_are_replaced_and_damage_means_none(store, tmp_path):
    assert store.load_weights("j", "a/b") is None
    store.save_weights("j", "a/b", {"w": np.zeros(2)})
    (path,) = tmp_path.rglob("*.blob")
    path.with_suffix(".blob.0.tmp").touch()
    store.save_weights("j", "a/b", {"w": np.ones(2)})
    assert list(path.parent.iterdir()) == [path]
    assert list(store.load_weights("j", "a/b")["w"]) == [1, 1]
    assert store.load_weights("k", "a/b") is store.load_weights("j", "a") is None
    path.write_bytes(b"junk")
    assert store.load_weights("j", "a/b") is None


def test_a_full_disk_is_named_and_leaves_nothing(store, tmp_path, monkeypatch):
    def fsync(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(StoreError, match="No space left"):
        save(store, 1)
    assert files(tmp_path, "blobs") == []


def test_a_missing_driver_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "adlfs", None)
    with pytest.raises(StoreError, match=r"missing driver.*adlfs"):
        Store("abfs://bucket")


def test_an_unknown_scheme_is_named_without_its_password():
    with pytest.raises(StoreError, match="nope://place") as caught:
        Store("nope://me:secret@place")
    assert "secret" not in str(caught.value)
