"""`dslc verify`: plans and runs proofs and searches, and reports what they find."""
