package cloud

import "strings"

// awsEndpoints holds titles by the label that starts a service's endpoints, as in "ec2.eu-west-1.amazonaws.com".
var awsEndpoints = map[string]string{
	"acm": "AWS Certificate Manager", "apigateway": "Amazon API Gateway", "athena": "Amazon Athena",
	"autoscaling": "Amazon EC2 Auto Scaling", "cloudformation": "AWS CloudFormation", "cloudtrail": "AWS CloudTrail",
	"codeartifact": "AWS CodeArtifact", "codebuild": "AWS CodeBuild", "dynamodb": "Amazon DynamoDB",
	"ec2": "Amazon EC2", "ecs": "Amazon ECS", "eks": "Amazon EKS", "elasticache": "Amazon ElastiCache",
	"elasticfilesystem": "Amazon EFS", "elasticloadbalancing": "Elastic Load Balancing", "events": "Amazon EventBridge",
	"execute-api": "Amazon API Gateway", "git-codecommit": "AWS CodeCommit", "glue": "AWS Glue", "iam": "AWS IAM",
	"kinesis": "Amazon Kinesis", "lambda": "AWS Lambda", "logs": "Amazon CloudWatch Logs", "monitoring": "Amazon CloudWatch",
	"organizations": "AWS Organizations", "rds": "Amazon RDS", "route53": "Amazon Route 53", "sns": "Amazon SNS",
	"sqs": "Amazon SQS", "ssm": "AWS Systems Manager", "states": "AWS Step Functions",
}

// googleEndpoints holds titles by the first label of names such as "compute.googleapis.com".
var googleEndpoints = map[string]string{
	"artifactregistry": "Google Artifact Registry", "bigquery": "Google BigQuery", "cloudfunctions": "Google Cloud Functions",
	"cloudkms": "Google Cloud KMS", "cloudresourcemanager": "Google Cloud Resource Manager", "compute": "Google Compute Engine",
	"container": "Google Kubernetes Engine", "dns": "Google Cloud DNS", "iam": "Google Cloud IAM",
	"iamcredentials": "Google Cloud IAM Credentials", "logging": "Google Cloud Logging", "monitoring": "Google Cloud Monitoring",
	"oauth2": "Google OAuth", "pubsub": "Google Pub/Sub", "run": "Google Cloud Run", "serviceusage": "Google Service Usage",
	"sqladmin": "Google Cloud SQL", "sts": "Google Security Token Service",
}

// ofEndpoint recognises "LABEL.googleapis.com", and "[…].LABEL[.REGION]" under one of AWS's domains.
func ofEndpoint(host string) Service {
	if label, ok := strings.CutSuffix(host, ".googleapis.com"); ok && googleEndpoints[label] != "" {
		return Service("gcp-" + label)
	}
	for _, domain := range aws {
		rest, ok := strings.CutSuffix(host, domain)
		if !ok || !strings.HasSuffix(rest, ".") {
			continue
		}
		rest, label := cutLastLabel(strings.TrimSuffix(rest, "."))
		if isRegion(label) {
			_, label = cutLastLabel(rest)
		}
		if awsEndpoints[label] != "" {
			return Service("aws-" + label)
		}
	}
	return ""
}

// otherTitle returns the title of a service that is not in the catalogue.
func otherTitle(s Service) string {
	switch vendor, label, _ := strings.Cut(string(s), "-"); vendor {
	case "aws":
		return awsEndpoints[label]
	case "gcp":
		return googleEndpoints[label]
	}
	for _, known := range azureServices {
		if known.service == s {
			return known.title
		}
	}
	return ""
}
