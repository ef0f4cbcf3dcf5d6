"""The database's migrations.

The wheel has this file as `nextbest_migrations/__init__.py`, without which Alembic cannot find
the package's folder from Python 3.12 on. Under that name here, it would hide Alembic itself.
"""
