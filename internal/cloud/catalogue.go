package cloud

// The services whose CNAME chains and certificates are known. Their ids are stored in reports, so they never change.
const (
	AzureBlob         Service = "azure-blob"
	AzureDFS          Service = "azure-dfs"
	AzureTable        Service = "azure-table"
	AzureQueue        Service = "azure-queue"
	AzureFile         Service = "azure-file"
	AzureWeb          Service = "azure-web"
	AzureKeyVault     Service = "azure-key-vault"
	AzureManagedHSM   Service = "azure-managed-hsm"
	AzureRegistry     Service = "azure-container-registry"
	AzureSQL          Service = "azure-sql"
	AzureServiceBus   Service = "azure-service-bus"
	AWSS3             Service = "aws-s3"
	AWSECR            Service = "aws-ecr"
	AWSSTS            Service = "aws-sts"
	AWSSecretsManager Service = "aws-secrets-manager"
	AWSKMS            Service = "aws-kms"
	GCPStorage        Service = "gcp-storage"
	GCPSecretManager  Service = "gcp-secret-manager"
)

// An entry claims every name that ends in one of its patterns and then one of its domains.
//
// A pattern is a run of labels. "*" stands for any label, "x-*" for any that
// starts with "x-", and "REGION" for an AWS region.
//
// Names that many services share, such as trafficmanager.net, cloudapp.azure.com,
// load balancers and private.googleapis.com, are left out: they prove nothing.
type entry struct {
	service  Service
	title    string
	domains  []string
	patterns []string
	// runsOn is another service whose names a healthy CNAME chain may end in.
	runsOn Service
	// subresource is what an Azure Storage private endpoint for the service must target.
	subresource string
}

// Each list covers the provider's public cloud, China and, where it has domains of its own, US Government.
var (
	azureStorage = []string{"core.windows.net", "core.chinacloudapi.cn", "core.usgovcloudapi.net", "storage.azure.net"}
	azureVaults  = []string{"azure.net", "azure.cn", "usgovcloudapi.net"}
	azureClassic = []string{"windows.net", "chinacloudapi.cn", "usgovcloudapi.net"}
	aws          = []string{"amazonaws.com", "amazonaws.com.cn", "amazonaws.eu", "vpce.amazonaws.eu", "vpce.amazonaws.com", "vpce.amazonaws.com.cn", "api.aws", "on.aws", "api.amazonwebservices.com.cn"}
	google       = []string{"googleapis.com"}
)

var catalogue = []entry{
	{
		service: AzureBlob, title: "Azure Blob Storage", subresource: "blob",
		domains: azureStorage, patterns: []string{"blob", "blob.*.store", "blob-ds.*.store"},
	},
	{
		service: AzureDFS, title: "Azure Data Lake Storage", subresource: "dfs", runsOn: AzureBlob,
		domains: azureStorage, patterns: []string{"dfs", "dfs.*.store", "dfs-ds.*.store"},
	},
	{
		service: AzureTable, title: "Azure Table Storage", subresource: "table",
		domains: azureStorage, patterns: []string{"table", "table.*.store", "table-ds.*.store"},
	},
	{
		service: AzureQueue, title: "Azure Queue Storage", subresource: "queue",
		domains: azureStorage, patterns: []string{"queue", "queue.*.store", "queue-ds.*.store"},
	},
	{
		service: AzureFile, title: "Azure Files", subresource: "file",
		domains: azureStorage, patterns: []string{"file", "file.*.store", "file-ds.*.store"},
	},
	{
		service: AzureWeb, title: "Azure Storage static website", subresource: "web", runsOn: AzureBlob,
		domains: azureStorage, patterns: []string{"web", "web.*.store", "web-ds.*.store"},
	},
	{
		service: AzureKeyVault, title: "Azure Key Vault",
		domains: azureVaults, patterns: []string{"vault", "vaultcore"},
	},
	{
		service: AzureManagedHSM, title: "Azure Managed HSM", runsOn: AzureKeyVault,
		domains: azureVaults, patterns: []string{"managedhsm"},
	},
	{
		service: AzureRegistry, title: "Azure Container Registry", runsOn: AzureBlob,
		domains: []string{"io", "cn", "us"}, patterns: []string{"azurecr", "azcr"},
	},
	{
		service: AzureSQL, title: "Azure SQL Database",
		domains: azureClassic, patterns: []string{"database"},
	},
	{
		service: AzureServiceBus, title: "Azure Service Bus",
		domains: azureClassic, patterns: []string{"servicebus"},
	},
	{
		service: AWSS3, title: "Amazon S3",
		domains: aws, patterns: []string{"s3", "s3-*", "s3.REGION", "s3-*.REGION", "s3.dualstack.REGION", "s3-*.dualstack.REGION", "s3.dualstack", "s3-*.dualstack",
			"s3express-*.REGION", "s3express-*.dualstack.REGION"},
	},
	{
		service: AWSECR, title: "Amazon ECR",
		domains: aws, patterns: []string{"ecr.REGION", "ecr-fips.REGION", "dkr-ecr.REGION", "dkr-ecr-fips.REGION"},
	},
	{
		service: AWSSTS, title: "AWS STS",
		domains: aws, patterns: []string{"sts", "sts.REGION", "sts-fips.REGION"},
	},
	{
		service: AWSSecretsManager, title: "AWS Secrets Manager",
		domains: aws, patterns: []string{"secretsmanager.REGION", "secretsmanager-fips.REGION"},
	},
	{
		service: AWSKMS, title: "AWS KMS",
		domains: aws, patterns: []string{"kms.REGION", "kms-fips.REGION"},
	},
	{
		service: GCPStorage, title: "Google Cloud Storage",
		domains: google, patterns: []string{"storage", "commondatastorage", "content-storage", "storage-*", "storage.mtls", "storage.*.rep", "storage-*.p"},
	},
	{
		service: GCPSecretManager, title: "Google Secret Manager",
		domains: google, patterns: []string{"secretmanager", "secretmanager.mtls", "secretmanager.*.rep", "secretmanager-*.p"},
	},
}
