package cloud

import (
	"strings"
	"sync"
)

// A zoneUse says who meets the names of a private-link zone.
type zoneUse int

const (
	// ownEndpoint: a resource's name leads into the zone only once it has a private endpoint.
	ownEndpoint zoneUse = iota
	// everybody: public DNS leads all customers through the zone, so linking it overrides the service for a whole network.
	everybody
	// inURL: clients use the private name itself.
	inURL
)

// An azureService has a zone "privatelink.DOMAIN" for each of its domains.
type azureService struct {
	service Service
	// title is empty for a service of the catalogue, which has its own.
	title string
	use   zoneUse
	// domains are separated by spaces. A leading "*." stands for a region or a partition.
	domains string
}

// azureServices follows Microsoft's "Azure Private Endpoint private DNS zone values", for the public, US Government and China clouds.
var azureServices = []azureService{
	{AzureBlob, "", ownEndpoint, "blob.core.windows.net blob.core.usgovcloudapi.net blob.core.chinacloudapi.cn"},
	{AzureDFS, "", ownEndpoint, "dfs.core.windows.net dfs.core.usgovcloudapi.net dfs.core.chinacloudapi.cn"},
	{AzureTable, "", ownEndpoint, "table.core.windows.net table.core.usgovcloudapi.net table.core.chinacloudapi.cn"},
	{AzureQueue, "", ownEndpoint, "queue.core.windows.net queue.core.usgovcloudapi.net queue.core.chinacloudapi.cn"},
	{AzureFile, "", ownEndpoint, "file.core.windows.net file.core.usgovcloudapi.net file.core.chinacloudapi.cn"},
	{AzureWeb, "", ownEndpoint, "web.core.windows.net web.core.usgovcloudapi.net web.core.chinacloudapi.cn"},
	{AzureKeyVault, "", ownEndpoint, "vaultcore.azure.net vaultcore.usgovcloudapi.net vaultcore.azure.cn"},
	{AzureManagedHSM, "", ownEndpoint, "managedhsm.azure.net"},
	{AzureRegistry, "", ownEndpoint, "azurecr.io azurecr.us azurecr.cn"},
	{AzureSQL, "", ownEndpoint, "*.database.windows.net *.database.usgovcloudapi.net database.chinacloudapi.cn"},
	{AzureServiceBus, "", ownEndpoint, "servicebus.windows.net servicebus.usgovcloudapi.net servicebus.chinacloudapi.cn"},

	{"azure-ai", "Azure AI services", ownEndpoint, "cognitiveservices.azure.com openai.azure.com services.ai.azure.com cognitiveservices.azure.us"},
	{"azure-api-management", "Azure API Management", ownEndpoint, "azure-api.net"},
	{"azure-app-configuration", "Azure App Configuration", ownEndpoint, "azconfig.io azconfig.azure.us"},
	{"azure-app-service", "Azure App Service", ownEndpoint, "azurewebsites.net azurewebsites.us chinacloudsites.cn"},
	{"azure-attestation", "Azure Attestation", ownEndpoint, "attest.azure.net"},
	{"azure-automation", "Azure Automation", ownEndpoint, "azure-automation.net azure-automation.us azure-automation.cn"},
	{"azure-backup", "Azure Backup", ownEndpoint, "*.backup.windowsazure.com *.backup.windowsazure.us"},
	{"azure-batch", "Azure Batch", ownEndpoint, "batch.azure.com batch.usgovcloudapi.net batch.chinacloudapi.cn"},
	{"azure-container-apps", "Azure Container Apps", ownEndpoint, "*.azurecontainerapps.io"},
	{"azure-cosmos-db", "Azure Cosmos DB", ownEndpoint, "documents.azure.com documents.azure.us documents.azure.cn *.cosmos.azure.com *.cosmos.azure.us *.cosmos.azure.cn"},
	{"azure-data-explorer", "Azure Data Explorer", ownEndpoint, "*.kusto.windows.net *.kusto.windows.cn"},
	{"azure-data-factory", "Azure Data Factory", ownEndpoint, "datafactory.azure.net datafactory.azure.us datafactory.azure.cn"},
	{"azure-databricks", "Azure Databricks", ownEndpoint, "azuredatabricks.net databricks.azure.us"},
	{"azure-device-update", "Azure Device Update", ownEndpoint, "api.adu.microsoft.com"},
	{"azure-digital-twins", "Azure Digital Twins", ownEndpoint, "digitaltwins.azure.net"},
	{"azure-event-grid", "Azure Event Grid", ownEndpoint, "eventgrid.azure.net ts.eventgrid.azure.net eventgrid.azure.us"},
	{"azure-file-sync", "Azure File Sync", ownEndpoint, "afs.azure.net afs.azure.cn"},
	{"azure-grafana", "Azure Managed Grafana", ownEndpoint, "grafana.azure.com"},
	{"azure-hdinsight", "Azure HDInsight", ownEndpoint, "azurehdinsight.net azurehdinsight.us azurehdinsight.cn"}, //nolint:misspell // A product's name.
	{"azure-health-data", "Azure Health Data Services", ownEndpoint, "*.azurehealthcareapis.com *.azurehealthcareapis.us"},
	{"azure-iot-central", "Azure IoT Central", ownEndpoint, "azureiotcentral.com"},
	{"azure-iot-hub", "Azure IoT Hub", ownEndpoint, "azure-devices.net azure-devices.us azure-devices.cn"},
	{"azure-iot-provisioning", "Azure IoT Hub Device Provisioning", ownEndpoint, "azure-devices-provisioning.net azure-devices-provisioning.us azure-devices-provisioning.cn"},
	{"azure-machine-learning", "Azure Machine Learning", ownEndpoint, "api.azureml.ms api.ml.azure.us api.ml.azure.cn notebooks.azure.net notebooks.usgovcloudapi.net notebooks.chinacloudapi.cn"},
	{"azure-mariadb", "Azure Database for MariaDB", ownEndpoint, "mariadb.database.azure.com mariadb.database.usgovcloudapi.net mariadb.database.chinacloudapi.cn"},
	{"azure-media", "Azure Media Services", ownEndpoint, "media.azure.net"},
	{"azure-migrate", "Azure Migrate", ownEndpoint, "prod.migration.windowsazure.com"},
	{"azure-mysql", "Azure Database for MySQL", ownEndpoint, "mysql.database.azure.com mysql.database.usgovcloudapi.net mysql.database.chinacloudapi.cn"},
	{"azure-postgresql", "Azure Database for PostgreSQL", ownEndpoint, "postgres.database.azure.com postgres.database.usgovcloudapi.net postgres.database.chinacloudapi.cn"},
	{"azure-prometheus", "Azure Managed Prometheus", ownEndpoint, "*.prometheus.monitor.azure.com"},
	{"azure-purview", "Microsoft Purview", ownEndpoint, "purview.azure.com purview.azure.us"},
	{"azure-redis", "Azure Cache for Redis", ownEndpoint, "redis.cache.windows.net redis.cache.usgovcloudapi.net redis.cache.chinacloudapi.cn redisenterprise.cache.azure.net redis.azure.net"},
	{"azure-search", "Azure AI Search", ownEndpoint, "search.windows.net search.azure.us"},
	{"azure-signalr", "Azure SignalR Service", ownEndpoint, "service.signalr.net signalr.azure.cn"},
	{"azure-site-recovery", "Azure Site Recovery", ownEndpoint, "siterecovery.windowsazure.com siterecovery.windowsazure.us"},
	{"azure-static-web-apps", "Azure Static Web Apps", ownEndpoint, "*.azurestaticapps.net"},
	{"azure-synapse", "Azure Synapse Analytics", ownEndpoint, "sql.azuresynapse.net dev.azuresynapse.net sql.azuresynapse.usgovcloudapi.net dev.azuresynapse.usgovcloudapi.net"},
	{"azure-web-pubsub", "Azure Web PubSub", ownEndpoint, "webpubsub.azure.com"},

	{"azure-kubernetes", "Azure Kubernetes Service", inURL, "*.azmk8s.io"},

	{"azure-arc", "Azure Arc", everybody, "his.arc.azure.com guestconfiguration.azure.com dp.kubernetesconfiguration.azure.com"},
	{"azure-bot", "Azure Bot Service", everybody, "directline.botframework.com token.botframework.com"},
	{"azure-data-factory-portal", "Azure Data Factory's portal", everybody, "adf.azure.com adf.azure.us adf.azure.cn"},
	{"azure-fabric", "Microsoft Fabric", everybody, "fabric.microsoft.com"},
	{"azure-monitor", "Azure Monitor", everybody, "monitor.azure.com oms.opinsights.azure.com ods.opinsights.azure.com agentsvc.azure-automation.net " +
		"monitor.azure.us adx.monitor.azure.us oms.opinsights.azure.us ods.opinsights.azure.us agentsvc.azure-automation.us"},
	{"azure-power-bi", "Microsoft Power BI", everybody, "analysis.windows.net pbidedicated.windows.net tip1.powerquery.microsoft.com"},
	{"azure-purview-portal", "Microsoft Purview's portal", everybody, "purviewstudio.azure.com purviewstudio.azure.us purview-service.microsoft.com"},
	{"azure-resource-manager", "Azure Resource Manager", everybody, "azure.com"},
	{"azure-synapse-studio", "Azure Synapse Studio", everybody, "azuresynapse.net azuresynapse.usgovcloudapi.net"},
	{"azure-virtual-desktop", "Azure Virtual Desktop", everybody, "wvd.microsoft.com wvd.azure.us wvd.azure.cn"},
}

// azureDomains indexes azureServices by domain, with and without a leading "*.".
var azureDomains = sync.OnceValue(func() map[string]*azureService {
	index := map[string]*azureService{}
	for i, s := range azureServices {
		for domain := range strings.FieldsSeq(s.domains) {
			index[domain], index[strings.TrimPrefix(domain, "*.")] = &azureServices[i], &azureServices[i]
		}
	}
	return index
})

// azureZone returns the service whose zone is "privatelink." and domain, or nil.
func azureZone(domain string) *azureService {
	if s := azureDomains()[domain]; s != nil {
		return s
	}
	_, belowRegion, _ := strings.Cut(domain, ".")
	return azureDomains()["*."+belowRegion]
}

// ofAzureHost goes by the longest domain that fits. Domains that everybody's names lead through, such as azure.com, prove nothing.
func ofAzureHost(host string) Service {
	for found := true; found; {
		_, host, found = strings.Cut(host, ".")
		if s := azureDomains()[host]; s != nil {
			if s.use == everybody {
				break
			}
			return s.service
		}
	}
	return ""
}
