"""The one reader of users' files. Its modules are slow to import, except `options`.

`log` joins the steps: unpacking (archives, Parquet, xlsx) → lines (decoding) → table (cells) →
kinds and roles (which column is what) → parsing (by numbers and times) → ordering → sensors.
"""
