"""The DuckDB connection that streams event tables too large for memory."""

import duckdb

from second_opinion.runtime import jobs


def connect() -> duckdb.DuckDBPyConnection:
    """An in-memory database, whose joins hold their right side in memory and stream the left."""
    db = duckdb.connect(
        config={
            "temp_directory": "",  # patient data never spills to disk
            "threads": jobs.workers(),
            "preserve_insertion_order": False,
            "autoinstall_known_extensions": False,
        }
    )
    # Unable to size a gzipped file, the planner would put the events, not the stays, in memory.
    db.execute("SET disabled_optimizers = 'join_order,build_side_probe_side'")
    # In a notebook without ipywidgets the bar is already off, and DuckDB refuses to set it.
    if db.sql("SELECT current_setting('enable_progress_bar')").fetchall()[0][0]:
        db.execute("SET enable_progress_bar = false")
    return db
