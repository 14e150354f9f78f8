# Longhorn's managers run once, and its controller makes each again when it has gone.
remakingOwners: [InstanceManager, ShareManager, BackingImageManager]
