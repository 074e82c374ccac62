//! Tests of the whole simulator against independent models.
