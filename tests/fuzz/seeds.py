"""Small valid files of every format, for the fuzzer to start from."""

import bz2
import gzip
import lzma
import zipfile
from decimal import Decimal
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import sparse

import hamsi
from fuzz import resumable
from hamsi.io import model_files

USERS, ITEMS, VALUES = [1, 2, 2, 3, 40], [7, 7, 8, 9, 8], [4.0, 3.5, 1.0, 5.0, 2.0]
CITIES = ["Rize", "Ordu", "Rize", None, "Ordu"]


def ratings():
    rows = list(zip(USERS, ITEMS, VALUES, strict=True))

    def text(top, row):
        return (top + "".join(row.format(*it) for it in rows)).encode()

    plain = text("user,item,rating,timestamp\n", "{0},{1},{2},97830076{0}\n")
    columns = {"user": USERS, "item": ITEMS, "rating": VALUES}
    matrix = sparse.coo_array((VALUES, (USERS, ITEMS)))
    typed = {
        "user": [f"u{it}" for it in USERS],
        "item": [b"%d" % it for it in ITEMS],
        "rating": [Decimal(str(it)) for it in VALUES],
        "date": np.array(USERS, "datetime64[s]"),
    }
    return [
        *_packed(plain, "ratings.csv"),
        text("", "{}::{}::{}::978300760\n"),
        text("", "{}\t{}\t{}\t31 Jan 2024\n"),
        text("# note\n", "{} {} {}\n"),
        text("", "  {:3}  {:3}  {}\n"),
        text("", "{},{},{}\n") * 45,
        text("\ufeffTitle;;;\r\nuser;item;rating;date\r\n", '"u {}";{};3,5;31.01.2024 10:20\r\n'),
        text("uid|iid|score|time\n", "a{}|00{}|{}|2024-01-31T10:20:30+03:00\n"),
        plain.decode().encode("utf-16"),
        text("%%MatrixMarket matrix coordinate real general\n% c\n40 9 5\n", "{} {} {}\n"),
        text("2\n40 9\n5\n", "{} {} {}\n"),
        _written(np.savez, **columns),
        _written(np.savez_compressed, **typed | {"rating": VALUES}),
        _written(np.savez, np.array(rows)),
        _written(np.savez, np.rec.fromrecords(rows, names=list(columns))),
        *(_written(sparse.save_npz, it) for it in (matrix, matrix.tocsr(), matrix.tocsc())),
        *_parquet(columns),
        *_parquet(typed),
    ]


def tables():
    plain = b"a,b,label\n1,2.5,x\n3,-4e2,y\n5,6,x\n7,8,y\n"
    return [
        *_packed(plain, "train.csv"),
        b"1 2 0\n3 4 1\n5 6 0\n",
        b"1,2,0\n3,4,1\n5,6,0\n" * 70,
        b';age;city;class\r\n0;1,5;"Rize";1\r\n1;;Ordu;2\r\n2;NA;;1\r\n3;4;Rize;2\r\n',
        b"+1 1:0.5 3:2\n-1 2:1e-3 # note\n+1\n-1 1:1 2:2 3:3\n",
        b"2 qid:1 0:1 7:2\n3 qid:1 1:4\n",
        *_parquet({"a": USERS, "b": VALUES, "label": ITEMS}),
        *_parquet({"a": [1.5, None, 2, 3, 4], "city": CITIES, "y": [True, False] * 2 + [True]}),
    ]


def models():
    features = np.random.default_rng(0).normal(size=(15, 3))
    labels, quick = np.arange(15) % 3, {"max_epochs": 1, "n_jobs": 1, "random_state": 0}
    table = {"age": [1.0, np.nan, 3.0] * 5, "city": CITIES * 3}
    text_ids = hamsi.Ratings([f"u{it}" for it in USERS], ITEMS, VALUES)
    solver, rule = hamsi.solvers.Hamsi(subsets=2), hamsi.EarlyStopping()
    fitted = [
        hamsi.MatrixFactorization(rank=2, **quick).fit(hamsi.Ratings(USERS, ITEMS, VALUES)),
        hamsi.MatrixFactorization(rank=1, solver=solver, **quick).fit(text_ids),
        hamsi.LinearSVM(class_weight={0: 2.0}, **quick).fit(features, labels % 2),
        hamsi.SoftmaxRegression(**quick).fit(features, np.array(list("abc"))[labels]),
        hamsi.MLPClassifier(hidden_layer_sizes=(3, 2), early_stopping=rule, **quick).fit(
            features, labels, validation=0.3
        ),
        hamsi.MLPRegressor(hidden_layer_sizes=(2,), **quick).fit(features, features[:, :2]),
        hamsi.TableClassifier(hamsi.SoftmaxRegression(**quick)).fit(table, labels),
    ]
    with TemporaryDirectory() as folder:
        paths = [Path(folder, str(number)) for number in range(len(fitted))]
        for model, path in zip(fitted, paths, strict=True):
            model.save(path)
        return [path.read_bytes() for path in paths]


def checkpoints():
    """Each is from the second epoch, and has one more fact, which names its fit."""

    def checkpoint_of(name, path):
        resumable.fit(name, checkpoint=hamsi.Checkpoint(path, 0), callbacks=lambda it: it.epoch > 2)
        contents = model_files.read(path, "checkpoint")
        contents.facts["fit"] = f"<{name}>"
        model_files.write(path, contents, "checkpoint")
        return path.read_bytes()

    with TemporaryDirectory() as folder:
        return [checkpoint_of(name, Path(folder, name)) for name in resumable.FITS]


def zipped(members):
    with zipfile.ZipFile(stream := BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return stream.getvalue()


def _packed(data, name):
    packers = lambda it: gzip.compress(it, mtime=0), bz2.compress, lzma.compress
    return [data, zipped({f"set/{name}": data, "README": b"x"}), *(it(data) for it in packers)]


def _parquet(columns):
    for options in {"compression": "none", "use_dictionary": False}, {"row_group_size": 3}:
        pq.write_table(pa.table(columns), stream := BytesIO(), store_schema=False, **options)
        yield stream.getvalue()


def _written(save, *arguments, **named):
    save(stream := BytesIO(), *arguments, **named)
    return stream.getvalue()
