"""The notebook that Tocsin replaces: ZAT reads a Zeek log, and an IsolationForest scores its fields."""

import sys

import joblib
import numpy as np
from sklearn.ensemble import IsolationForest
from zat.log_to_dataframe import LogToDataFrame

NUMBERS = ["id.orig_p", "id.resp_p", "orig_bytes", "resp_bytes", "orig_pkts", "resp_pkts"]
CATEGORIES = ["proto", "service", "conn_state"]

action, log, model_path = sys.argv[1:]
frame = LogToDataFrame().create_dataframe(log)
if action == "train":
    known = {name: frame[name].cat.categories for name in CATEGORIES}
else:
    known, forest = joblib.load(model_path)
X = np.column_stack(
    [
        frame[NUMBERS].to_numpy(np.float32, na_value=-1),
        frame["duration"].dt.total_seconds().fillna(-1),
        *(frame[name].cat.set_categories(known[name]).cat.codes for name in CATEGORIES),
    ]
)
if action == "train":
    joblib.dump((known, IsolationForest(random_state=0, n_jobs=-1).fit(X)), model_path)
else:
    with joblib.parallel_config("threading", n_jobs=-1):  # scoring uses one thread unless told
        print(frame.iloc[np.argsort(forest.score_samples(X))[:10]])
