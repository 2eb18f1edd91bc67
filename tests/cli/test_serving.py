import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from hamsi import MatrixFactorization, Ratings

pytestmark = pytest.mark.filterwarnings("default::UserWarning")

ODD_IDS = ["=1+1", "@SUM(A1)", "-2+3", "-5", "[red]x[/]", ":smile:", 'a,"b"', "007", "\x1b[2J"]


def columns_of(text, **dialect):
    header, *rows = csv.reader(io.StringIO(text), **dialect)
    return {name: [row[n] for row in rows] for n, name in enumerate(header)}


@pytest.fixture
def odd_model(tmp_path):
    users = ["1"] * len(ODD_IDS) + ["2"]
    ratings = Ratings(users, [*ODD_IDS, "007"], np.arange(len(users)))
    MatrixFactorization(rank=2).fit(ratings).save(tmp_path / "odd")


def test_predictions_are_exact_and_in_order(hamsi_command, saved_model, held_out, write_ratings):
    shuffled = held_out[np.random.default_rng(0).permutation(len(held_out))]
    write_ratings("pairs.dat", shuffled)
    expected = saved_model.predict(shuffled, clip=False)
    printed = columns_of(hamsi_command("predict model pairs.dat --no-clip").out)
    np.testing.assert_array_equal(np.array(printed["prediction"], np.float32), expected)
    assert printed["user"] == list(map(str, shuffled.users))


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("out.csv", pl.read_csv),
        ("out.csv.gz", pl.read_csv),
        ("out.tsv", lambda path: pl.read_csv(path, separator="\t")),
        ("out.json", pl.read_json),
        ("out.parquet", pl.read_parquet),
    ],
)
def test_the_suffix_chooses_the_format(hamsi_command, saved_model, name, read):
    run = hamsi_command(f"recommend model -n 3 -o {name}")
    assert (run.code, run.out, run.err) == (0, "", "")
    frame = read(name)
    for column, expected in saved_model.recommend(n=3).to_dict().items():
        np.testing.assert_array_equal(frame[column].to_numpy().astype(expected.dtype), expected)


def test_unknown_pairs_are_counted(hamsi_command, saved_model):
    Path("pairs.csv").write_text("item,user\n1,1\n9999,1\n9999,9999\n")
    run = hamsi_command("predict model pairs.csv --format json")
    assert "2 of 3 rows" in run.err
    assert json.loads(run.out)[2]["prediction"] == pytest.approx(saved_model.mean_)


def test_ids_are_read_as_the_models_type(hamsi_command, saved_model, odd_model):
    Path("pairs.csv").write_text("user,item\n2,-5\n")
    run = hamsi_command("predict odd pairs.csv --format json")
    assert (json.loads(run.out)[0]["item"], run.err) == ("-5", "")
    Path("pairs.csv").write_text("user,item\n2,5\nann,5\n")
    assert "line 3" in hamsi_command("predict model pairs.csv").error
    assert "integers, unlike 'ann'" in hamsi_command("recommend model ann").error


def test_ids_beyond_64_bits_stay_exact(hamsi_command):
    huge = 2**70 + 1
    MatrixFactorization(rank=1).fit(Ratings([huge, 1], [1, huge], [1, 2])).save("huge")
    listed = columns_of(hamsi_command(f"recommend huge {huge}").out)
    assert listed["user"] == listed["item"] == [str(huge)]


def test_the_options_shape_the_lists(hamsi_command, saved_model):
    Path("users.txt").write_text("\ufeff5\r\n\r\n9999\r\n", encoding="utf-8")
    Path("items.txt").write_text("\n".join(map(str, range(100, 202))))
    options = "-n 4 --candidates items.txt --min-ratings 50 --popularity 0 --include-seen"
    run = hamsi_command(f"recommend model 7 --users-file users.txt {options}")
    expected = saved_model.recommend(
        [7, 5, 9999],
        4,
        candidates=range(100, 202),
        min_ratings=50,
        popularity=0,
        exclude_seen=False,
    )
    assert columns_of(run.out)["item"] == list(map(str, expected.items))
    assert "unknown user 9999" in run.err
    assert "unknown candidate 201" in run.err


def test_fold_in_serves_new_users_and_leaves_the_file(hamsi_command, saved_model, write_ratings):
    newcomer = Ratings([9000] * 3, [1, 2, 3], [5, 1, 4])
    write_ratings("new.dat", newcomer)
    before = Path("model").read_bytes()
    listed = columns_of(hamsi_command("recommend model --fold-in new.dat").out)
    expected = saved_model.fold_in(newcomer).recommend(9000)
    np.testing.assert_array_equal(np.array(listed["score"], np.float32), expected.scores)
    assert Path("model").read_bytes() == before


def test_an_empty_list_is_still_a_table(hamsi_command, odd_model):
    assert hamsi_command("recommend odd 1").out == "user,rank,item,prediction,score\n"
    assert json.loads(hamsi_command("recommend odd 1 --format json").out) == []


def test_no_id_becomes_a_formula(hamsi_command, odd_model):
    line = "recommend odd 2 --include-seen"
    run = hamsi_command(line)
    assert set(columns_of(run.out)["item"]) == {"'=1+1", "'@SUM(A1)", "'-2+3", *ODD_IDS[3:]}
    assert "--exact-text" in run.err
    assert set(columns_of(hamsi_command(f"{line} --exact-text").out)["item"]) == set(ODD_IDS)
    rows = json.loads(hamsi_command(f"{line} --format json").out)
    assert {row["item"] for row in rows} == set(ODD_IDS)


def test_a_table_shows_ids_as_they_are(hamsi_command, odd_model):
    shown = hamsi_command("recommend odd 2 --include-seen --format table").out
    assert {line.split()[2] for line in shown.splitlines()[1:]} == {*ODD_IDS[:-1], r"\x1b[2J"}


def test_a_long_table_says_that_it_is_cut(hamsi_command, saved_model):
    lines = hamsi_command("recommend model --format table").out.splitlines()
    assert len(lines) == 202
    assert f"{len(saved_model.recommend()):,} rows in all" in lines[-1]


def test_a_model_without_seen_items_says_what_to_do(hamsi_command, train, write_ratings):
    write_ratings("train.dat", train)
    hamsi_command("fit train.dat -o private --no-save-seen --rank 2")
    assert "--include-seen" in hamsi_command("recommend private 1").error
    assert hamsi_command("recommend private 1 --include-seen").code == 0


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("predict model pairs.csv -o model", "also an input"),
        ("predict model pairs.csv -o pairs.csv", "also an input"),
        ("predict pairs.csv model", "not a hamsi model"),
        ("recommend model --candidates pairs.csv -o pairs.csv", "also an input"),
        ("recommend model --fold-in pairs.csv -o pairs.csv", "also an input"),
        ("recommend model --format parquet", "needs --output"),
        ("recommend model --users-file empty.txt", "holds no ids"),
        ("recommend model -n 0 -o pairs.csv", "--top must be from 1"),
        ("recommend missing", "no model file"),
    ],
)
def test_bad_input_is_one_line_and_changes_no_file(hamsi_command, saved_model, line, cause):
    Path("pairs.csv").write_text("user,item\n1,1\n")
    Path("empty.txt").write_text("\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cause in hamsi_command(line).error
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_text_is_written_without_pandas(odd_model, tmp_path):
    code = (
        "import sys; sys.modules['pandas'] = sys.modules['pyarrow'] = None; import hamsi.cli; "
        "sys.exit(hamsi.cli.main(['recommend', 'odd', '2', '--format', 'json']))"
    )
    rows = json.loads(subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path))
    assert {row["item"] for row in rows} == set(ODD_IDS) - {"007"}


def test_the_commands_for_ratings_load_neither_scikit_learn_nor_scipy(
    write_ratings, train, tmp_path
):
    write_ratings("ratings", train)
    lines = [
        "fit ratings --test 0.1 -o model",
        "predict model ratings -o out",
        "recommend model -o out",
    ]
    script = (
        f"import sys; from hamsi.cli import main; codes = [main(it.split()) for it in {lines}];"
        "print(codes, {'sklearn', 'scipy'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed.splitlines()[-1] == "[0, 0, 0] set()"
