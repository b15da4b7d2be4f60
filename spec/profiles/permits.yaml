# The times of the permits profile. See permits.md.

# The longest that a turn runs on after it has lost its permit.
notice_ms: 2000
# A bridge may drop the fraction of `expires_at`, and so end a permit this much early.
early_expiry_ms: 1000
