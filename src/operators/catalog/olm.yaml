# The Operator Lifecycle Manager makes a catalog's pod again, though it is not its controller.
remakingOwners: [CatalogSource]
