"""Search over the members' training length in a Pipeline, with only noisy labels to go by.

Under noise that does not depend on the row, the model that agrees best with held-out noisy labels
is also the most accurate one, so an ordinary search works. Its scores just look low.
"""

from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from skepd import EPDClassifier, NoiseTransition

X, y = load_breast_cancer(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
y_given = NoiseTransition("symmetric", 0.3, random_state=0).fit_transform(y_train)

boosting = HistGradientBoostingClassifier(max_iter=40, max_bins=32)
pipeline = Pipeline(
    [("scale", StandardScaler()), ("epd", EPDClassifier(boosting, n_members=6, random_state=0))]
)
lengths = [2, 10, 40]
search = GridSearchCV(pipeline, {"epd__member_epochs": lengths}, cv=3).fit(X_train, y_given)

for length, score in zip(lengths, search.cv_results_["mean_test_score"], strict=True):
    print(f"member_epochs={length}: {score:.3f} of the held-out noisy labels")
print(f"Chosen: {search.best_params_}")
print(f"Accuracy on clean test labels: {search.score(X_test, y_test):.3f}")
