"""The model in the folder treats new rows as it treated the audited ones, and holds none."""

import pickle
import pickletools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse

from skepd._command import _judging, _model, _run, main
from skepd._command._new_rows import load_rows
from skepd._command._saved_model import MODEL, load_model

N_ROWS = 200


def make_table():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=N_ROWS)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=N_ROWS), "D")
    table = {
        "key": [f"patient{at}x" for at in range(N_ROWS)],
        "state": np.array(["ill", "well"])[y],
        "Net amount": [f"{x:,}".replace(",", ".") for x in rng.integers(2000, size=N_ROWS)],
        "seen": days.strftime("%m/%d/%Y"),
        "ward": ["lonelyward", *rng.choice(["a", "b", ""], N_ROWS - 1)],
        "note": [f"{['Coughs', 'Smiles'][k]} w{at % 40} secret{at}" for at, k in enumerate(y)],
        "vector": [str(each) for each in (rng.normal(size=(N_ROWS, 4)) + y[:, None]).tolist()],
    }
    return pd.DataFrame(table)


@pytest.fixture(scope="module", params=["trees", "vote"])
def audited(request, tmp_path_factory):
    """The folder, the table, and the audit's X."""
    folder, table, seen = tmp_path_factory.mktemp("audit"), make_table(), []
    if request.param == "vote":  # of which nearest neighbours are one
        table = table.drop(columns="vector")
    table.to_csv(folder / "data.csv", sep=";", index=False)
    fit = _judging._fit
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_model, "_LEAST_ROWS_FOR_TREES", N_ROWS + (request.param == "vote"))
        patch.setattr(_model, "_MANY_ROWS", 0)
        patch.setattr(_model.Selection, "best", lambda self, candidates: candidates[-1])
        patch.setattr(_judging, "_fit", lambda *given: seen.append(given[1]) or fit(*given))
        patch.setattr(_run, "write_sheet", lambda issues, file, **_: None)
        patch.setattr(_run, "write_page", lambda issues, file, *_, **__: file.touch())
        options = ["--label", "state", "--id", "key", "--out", str(folder)]
        assert main(["audit", str(folder / "data.csv"), *options]) == 0
    return folder, table, seen[0]


def new_rows(table, folder):
    table.to_csv(folder / "new.csv", sep=";", index=False)
    return load_rows(folder / "new.csv", keep=load_model(folder).contents)


def dense(X):
    return X.toarray() if sparse.issparse(X) else X


@pytest.mark.filterwarnings("ignore:.*(two ways|empty in every row|has not learned)")
def test_each_row_alone_gets_the_features_that_it_had_in_the_audit(audited):
    folder, table, X = audited
    model = load_model(folder)
    assert (model.label_name, model.id_name) == ("state", "key")
    # Alone, 1.234 and 03/04/2024 would be read in the other way.
    is_ambiguous = table["Net amount"].str.contains(".", regex=False) & (table.seen.str[3] == "0")
    for row in 0, *np.flatnonzero(is_ambiguous)[:2]:
        alone = table.iloc[[row], ::-1].rename(columns={"Net amount": "net  AMOUNT"})
        np.testing.assert_allclose(dense(model.features(new_rows(alone, folder))), dense(X[[row]]))
    assert (
        np.mean(model.estimator.predict(model.features(new_rows(table, folder))) == table.state)
        > 0.9
    )


@pytest.mark.filterwarnings("ignore:.*(empty in every row|has not learned|far larger)")
def test_gaps_and_unseen_values_are_predicted_and_judged(audited):
    folder, table, _ = audited
    model = load_model(folder)
    odd = table.head(2).copy()
    odd.iloc[0, 2:] = ""
    odd.iloc[1, 2:6] = ["9.000.000", "1999-12-31", "new ward", "words never seen"]
    for rows in odd.head(1), odd.tail(1):
        X = model.features(new_rows(rows, folder))
        assert model.estimator.predict_proba(X).sum() == pytest.approx(1)
        assert 0 <= model.estimator.label_issues(X, ["ill"])["label_quality"].item() <= 1


def test_columns_that_do_not_fit_are_named(audited):
    folder, table, _ = audited
    model, rows = load_model(folder), new_rows(table.head(3), folder)
    for columns, message in [
        (rows.columns.assign(**{"Net amount": ["1", "much", "3"]}), "'much' on line 3 is not"),
        (rows.columns.assign(seen="17"), "'seen' held dates .* '17' on line 2"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.features(replace(rows, columns=columns))
    if "vector" in table:
        with pytest.raises(ValueError, match="'vector' has 3 numbers to a row, and had 4"):
            model.features(replace(rows, embeddings={"vector": np.ones((3, 3), np.float32)}))


def test_the_file_holds_no_rows_and_no_private_name(audited):
    folder, _, _ = audited
    content = (folder / MODEL).read_bytes()
    for private in b"patient1", b"secret1", b"lonelyward", b"eighbo", str(folder).encode():
        assert private not in content
    with (folder / MODEL).open("rb") as stream:
        pickle.load(stream)
        texts = {text for _, text, _ in pickletools.genops(stream) if isinstance(text, str)}
    assert {text for text in texts if text.startswith("skepd")} == {"skepd"}


def test_a_model_that_cannot_be_loaded_asks_for_another_audit(audited, tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="run skepd audit again"):
        load_model(tmp_path)
    (tmp_path / MODEL).write_bytes((audited[0] / MODEL).read_bytes()[:500])
    with pytest.raises(ValueError, match=r"cannot be loaded .* Run skepd audit again"):
        load_model(tmp_path)
    monkeypatch.setattr(sklearn, "__version__", "9.0.0")
    with pytest.raises(ValueError, match=r"this is 9\.0\.0\. Run skepd audit again"):
        load_model(audited[0])
