"""Find the notes that were filed under the wrong clinic. The notes are made up from templates."""

from itertools import product

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from skepd import EPDClassifier

COMPLAINTS = {
    "heart": ["chest pain", "a racing pulse", "chest tightness", "an irregular pulse"],
    "sleep": ["loud snoring", "broken sleep", "snoring and gasping", "too little sleep"],
    "skin": ["an itchy rash", "dry skin", "a spreading rash", "peeling skin"],
}
OPENINGS = ["Reports", "Referred with", "Asks about", "Came in for"]
ENDINGS = ["since spring", "for two weeks", "after a cold", "on most days", "once again"]

texts, clinics = [], []
for clinic, complaints in COMPLAINTS.items():
    for parts in product(OPENINGS, complaints, ENDINGS):
        texts.append(" ".join(parts))
        clinics.append(clinic)
for row, wrong in {3: "skin", 100: "heart", 200: "sleep"}.items():
    clinics[row] = wrong

# The whole Pipeline is the base estimator, so each member learns its own vocabulary.
model = EPDClassifier(make_pipeline(TfidfVectorizer(), LogisticRegression()), random_state=0)
issues = model.fit(texts, clinics).label_issues().assign(text=texts)
print(issues[issues.is_issue].to_string())
print(f"'Snoring every night' goes to: {model.predict(['Snoring every night'])[0]}")
