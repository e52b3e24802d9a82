"""Getting paid calls back when the journal or the tables are lost or damaged."""
