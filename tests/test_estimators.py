import pickle
import subprocess
import sys

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import ci_lib as ci
from ci_lib.names import word_table

NAMES = ci.grid(["blue", "green", "red", "white"], ["box", "cup", "pen"])
Y = np.repeat(NAMES, 30)
RNG = np.random.default_rng(0)
X = word_table(Y.tolist()) @ RNG.normal(size=(7, 20)) + 0.3 * RNG.normal(size=(360, 20))
SEEN = Y != "blue-box"


@parametrize_with_checks([ci.CompositionalClassifier()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [np.float16, np.float32, np.float64, np.longdouble])
@pytest.mark.parametrize("unseen", [["blue-box"], "all"])
def test_it_names_a_combination_that_has_no_rows(kind, unseen):
    fitted = ci.CompositionalClassifier(unseen).fit(X[SEEN].astype(kind), Y[SEEN])
    fitted = pickle.loads(pickle.dumps(fitted))
    assert fitted.classes_.tolist() == list(NAMES) and (fitted.predict(X.astype(kind)) == Y).all()
    assert (fitted.classes_[fitted.predict_proba(X).argmax(axis=1)] == Y).all()


@pytest.mark.parametrize("unseen", [["blue box"], "all"])
def test_a_grid_search_scores_the_combinations_that_it_hides(unseen):
    steps = make_pipeline(StandardScaler(), ci.CompositionalClassifier(unseen))
    grid = {"compositionalclassifier__shrinkage": [0.1, 0.9]}
    search = GridSearchCV(steps, grid, cv=ci.LeaveCombinationsOut(3)).fit(X[SEEN], Y[SEEN])
    assert search.best_score_ > 0.99 and search.score(X[~SEEN], Y[~SEEN]) == 1
    noise = cross_val_score(
        steps, RNG.normal(size=(330, 20)), Y[SEEN], cv=ci.LeaveCombinationsOut()
    )
    assert noise.mean() < 0.25


@pytest.mark.parametrize("seed", range(10))
def test_the_splitter_hides_whole_classes_and_keeps_every_word(seed):
    y, tested = np.append(Y, ["black-cup"] * 3), []
    for train, test in ci.LeaveCombinationsOut(4, seed).split(y, y):
        assert set(y[train]).isdisjoint(y[test]) and word_table(y[train].tolist()).shape[1] == 8
        tested += set(y[test])
    assert sorted(tested) == list(NAMES)  # black-cup alone teaches black


@pytest.mark.parametrize(
    "attempt, message",
    [
        (lambda: ci.CompositionalClassifier(["blue box"]).fit(X, Y), "has rows of blue box"),
        (lambda: ci.CompositionalClassifier(["pink box"]).fit(X, Y), "'pink'"),
        (lambda: ci.CompositionalClassifier("blue box").fit(X, Y), "a list"),
        (lambda: ci.CompositionalClassifier(shrinkage=2).fit(X, Y), "shrinkage"),
        (lambda: ci.CompositionalClassifier().fit(X * np.nan, Y), "NaN"),
        (lambda: ci.CompositionalClassifier().fit(X, Y).predict(X[:, :3]), "3 features"),
        (lambda: list(ci.LeaveCombinationsOut(13).split(X, Y)), "Only 12"),
        (lambda: list(ci.LeaveCombinationsOut().split(X[:90], Y[:90])), "Fewer than two"),
    ],
)
def test_bad_input_names_its_cause(attempt, message):
    with pytest.raises(ci.Problem, match=message):
        attempt()


@pytest.mark.slow
def test_no_notebook_machinery_is_imported():
    code = """import sys, ci_lib as ci
ci.CompositionalClassifier, ci.evaluate
assert "torch" not in sys.modules
ci.fit
assert not {"IPython", "matplotlib", "nbformat", "papermill", "seaborn"} & set(sys.modules)"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
