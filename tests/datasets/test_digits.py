import gzip
import hashlib
import struct
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from scipy.io import savemat

from skepd.datasets import _digits, load_mnist, load_svhn

IMAGES = np.random.default_rng(0).integers(256, size=(3, 28, 28), dtype=np.uint8)
TRAIN_IMAGES = "train-images-idx3-ubyte.gz"


def idx(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()


def write_mnist(folder):
    folder.mkdir(exist_ok=True)
    for part, n in [("train", 3), ("t10k", 2)]:
        labels = np.uint8([7, 0, 9][:n])
        (folder / f"{part}-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(IMAGES[:n])))
        (folder / f"{part}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(idx(labels)))


def write_svhn(folder):
    folder.mkdir(exist_ok=True)
    images = np.zeros((32, 32, 3, 2), np.uint8)
    images[5, 20, 1, 0] = 255
    images[..., 1] = 255
    for part, labels in [("train", [[10], [3]]), ("test", [[1], [10]])]:
        savemat(folder / f"{part}_32x32.mat", {"X": images, "y": np.uint8(labels)})


@pytest.fixture(autouse=True)
def served(tmp_path_factory, monkeypatch):
    """The folder behind a server on loopback, which stands in for both download sites."""
    folder = tmp_path_factory.mktemp("served")
    write_mnist(folder)
    write_svhn(folder)
    sums = {path.name: hashlib.md5(path.read_bytes()).hexdigest() for path in folder.iterdir()}
    assert sums.keys() == _digits._MD5.keys()
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as site:
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(_digits, "_MD5", sums)
        for name in ("_MNIST_URL", "_SVHN_URL"):
            monkeypatch.setattr(_digits, name, f"http://127.0.0.1:{site.server_port}/")
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        yield folder
        site.shutdown()


def test_mnist_is_downloaded_once(tmp_path, served, monkeypatch):
    X, y, X_test, y_test = load_mnist(tmp_path / "new")
    assert (X.dtype, y.dtype, X_test.shape) == (np.float32, np.int64, (2, 1, 28, 28))
    np.testing.assert_allclose(X[:, 0], IMAGES / 255, rtol=1e-6)
    assert (y.tolist(), y_test.tolist()) == ([7, 0, 9], [7, 0])
    (served / TRAIN_IMAGES).unlink()
    monkeypatch.setenv("SKEPD_DATA", str(tmp_path / "new"))
    np.testing.assert_array_equal(load_mnist()[0], X)


def test_unzipped_files_are_read(tmp_path):
    (tmp_path / "mnist").mkdir()
    (tmp_path / "mnist" / "train-labels-idx1-ubyte").write_bytes(idx(np.uint8([1, 2, 3])))
    assert load_mnist(tmp_path)[1].tolist() == [1, 2, 3]


def test_svhn_is_cropped_grey_with_zero_as_zero(tmp_path):
    X, y, _, y_test = load_svhn(tmp_path)
    assert (X.shape, X.dtype, y.dtype) == ((2, 1, 28, 28), np.float32, np.int64)
    assert (y.tolist(), y_test.tolist()) == ([0, 3], [1, 0])
    assert X[0, 0, 3, 18] == X[0].sum() == pytest.approx(0.587)
    assert 0.9999 < X[1].min() <= X[1].max() <= 1


def test_a_wrong_download_is_not_kept(tmp_path, served):
    (served / TRAIN_IMAGES).write_bytes(b"something else")
    with pytest.raises(ValueError, match="does not match the known hash"):
        load_mnist(tmp_path)
    assert not list((tmp_path / "mnist").iterdir())


def test_a_failed_download_says_where_to_put_the_file(tmp_path, served):
    (served / TRAIN_IMAGES).unlink()
    with pytest.raises(OSError, match=f"{TRAIN_IMAGES} is missing.*Put a copy"):
        load_mnist(tmp_path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"<html>", "damaged"),
        (gzip.compress(idx(IMAGES))[:-20], "damaged"),
        (gzip.compress(idx(IMAGES)[:-1]), "its length"),
        (gzip.compress(idx(IMAGES[0])), "its header"),
        (gzip.compress(idx(IMAGES[:2])), "2 images but 3 labels"),
    ],
    ids=["not gzip", "cut archive", "cut data", "wrong rank", "wrong count"],
)
def test_damaged_mnist_is_refused(tmp_path, content, message):
    write_mnist(tmp_path / "mnist")
    (tmp_path / "mnist" / TRAIN_IMAGES).write_bytes(content)
    with pytest.raises(ValueError, match=message):
        load_mnist(tmp_path)


@pytest.mark.parametrize("n_bytes", [0, 50, 128, 1000])
def test_damaged_svhn_is_refused(tmp_path, n_bytes):
    write_svhn(tmp_path / "svhn")
    path = tmp_path / "svhn" / "train_32x32.mat"
    path.write_bytes(path.read_bytes()[:n_bytes])
    with pytest.raises(ValueError, match=r"train_32x32\.mat is damaged"):
        load_svhn(tmp_path)


def test_real_mnist(data_home):
    if not (data_home / "mnist").is_dir():
        pytest.skip("needs mnist/ in SKEPD_DATA")
    X, y, X_test, y_test = load_mnist(data_home)
    assert (X.shape, X_test.shape) == ((60_000, 1, 28, 28), (10_000, 1, 28, 28))
    assert (y[:5].tolist(), y_test[:5].tolist()) == ([5, 0, 4, 1, 9], [7, 2, 1, 0, 4])
    assert X.mean() == pytest.approx(0.1307, abs=1e-4)
