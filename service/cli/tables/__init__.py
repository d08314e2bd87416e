"""The one reader of users' files. Its modules are slow to import, except `options`.

unpacking (archives, Parquet, xlsx) → lines (decoding) → table (cells) → roles (which column is
what) → numbers, times (values) → ordering, sensors; `log` joins them.
"""
