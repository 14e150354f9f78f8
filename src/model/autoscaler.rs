//! The autoscalers that remove nodes: how each taints a node, and how a pod asks it not to.

#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Autoscaler {
    Karpenter,
    #[strum(to_string = "cluster-autoscaler")]
    Cluster,
}

impl Autoscaler {
    pub const ALL: [Self; 2] = [Self::Karpenter, Self::Cluster];

    pub fn drain_taints(self) -> &'static [&'static str] {
        match self {
            Self::Karpenter => &["karpenter.sh/disrupted", "karpenter.sh/disruption"],
            Self::Cluster => &["ToBeDeletedByClusterAutoscaler"],
        }
    }

    /// The annotation that, as `"true"` on a node, keeps it from removing that node.
    pub fn node_opt_out(self) -> &'static str {
        match self {
            Self::Karpenter => "karpenter.sh/do-not-disrupt",
            Self::Cluster => "cluster-autoscaler.kubernetes.io/scale-down-disabled",
        }
    }

    /// The annotation, and its value, with which a pod asks to be left running.
    pub fn opt_out(self) -> (&'static str, &'static str) {
        match self {
            Self::Karpenter => ("karpenter.sh/do-not-disrupt", "true"),
            Self::Cluster => ("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"),
        }
    }
}
