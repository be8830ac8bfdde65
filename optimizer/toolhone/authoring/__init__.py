"""Help before the first optimization: a starter eval, a look at the catalog, cases."""
