"""The binding for xDSL. `passes` offers dslc's passes to xDSL's own drivers."""
