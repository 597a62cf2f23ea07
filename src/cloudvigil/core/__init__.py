"""What every other package stands on: tables, estimators and saving."""
