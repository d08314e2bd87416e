"""What a user would write in place of `kafserve stream`: River over a CSV file, in one process."""

import csv
import sys
from pathlib import Path

from river import linear_model, preprocessing

model = preprocessing.StandardScaler() | linear_model.LinearRegression()
with Path(sys.argv[1]).open(newline="") as file:
    rows, writer = csv.reader(file), csv.writer(sys.stdout)
    writer.writerow([*(header := next(rows)), "y", "e"])
    first = int(header[0] == "time")
    for row in rows:
        *u, d = map(float, row[first:])
        x = dict(enumerate(u))
        y = model.predict_one(x)
        model.learn_one(x, d)
        writer.writerow([*row, y, d - y])
