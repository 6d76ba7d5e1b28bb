"""Train through measurements of which some are in another unit, and some a code for missing."""

from sklearn.datasets import make_friedman1
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import train_test_split

from skepd import EPDRegressor

X, y = make_friedman1(1500, n_features=5, noise=1, random_state=0)
X_train, X_test, y_train, y_test = train_test_split(X, y + 20, random_state=0)
y_train[:30] *= 10
y_train[30:100] = 999

booster = HistGradientBoostingRegressor(max_iter=20, learning_rate=0.3, max_leaf_nodes=10)
model = EPDRegressor(booster, random_state=0).fit(X_train, y_train)

print(f"R² of plain training: {booster.fit(X_train, y_train).score(X_test, y_test):.2f}")
print(f"R² of EPDRegressor: {model.score(X_test, y_test):.2f}")
print(model.label_issues().query("is_issue")["likely_cause"].value_counts().to_dict())
