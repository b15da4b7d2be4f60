# The fixed values of the lineage profile.

#: The deepest `delegationDepth` that a child may have.
max_depth: 3
#: Running descendants of one root.
max_activations: 8
#: The name by which a child is told that its permissions are sealed.
notice: "subagent:delegation"
