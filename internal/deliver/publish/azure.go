package publish

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"gocloud.dev/blob/azureblob"

	"github.com/sparkpack/sparkpack/internal/record/fault"
)

func openAzure(ctx context.Context, at location) (store, error) {
	opener := azureblob.URLOpener{ServiceURLOptions: *azureblob.NewDefaultServiceURLOptions()}
	account := cmp.Or(at.Query().Get("storage_account"), opener.ServiceURLOptions.AccountName)
	if account == "" {
		return nil, fault.Input("%s names no storage account", at).WithFix("add ?storage_account=ACCOUNT, or set AZURE_STORAGE_ACCOUNT")
	}
	var root string
	opener.MakeClient = func(service azureblob.ServiceURL, name azureblob.ContainerName) (*container.Client, error) {
		client, err := azureClient(account, service, name)
		if err == nil {
			root, err = dataLakeRoot(account, client.URL())
		}
		return client, err
	}
	b, err := opener.OpenBucketURL(ctx, at.URL)
	return bucket{Bucket: b, root: root, beforeWrite: askForChecksums}, err
}

// azureClient uses the key itself: gocloud ignores it unless the account is in the environment too.
func azureClient(account string, service azureblob.ServiceURL, name azureblob.ContainerName) (*container.Client, error) {
	key := os.Getenv("AZURE_STORAGE_KEY")
	if key == "" {
		return azureblob.NewDefaultClient(service, name)
	}
	credential, err := azblob.NewSharedKeyCredential(account, key)
	if err != nil {
		return nil, fault.Input("AZURE_STORAGE_KEY is not an account's key: %w", err)
	}
	return container.NewClientWithSharedKeyCredential(runtime.JoinPaths(string(service), string(name)), credential, nil)
}

// dataLakeRoot is where Hadoop reads the container. It follows the client's own address, because a
// connection string overrides the URL's account and cloud.
func dataLakeRoot(account, containerURL string) (string, error) {
	parts, err := azblob.ParseURL(containerURL)
	if err != nil {
		return "", err
	}
	host, cloud, known := strings.Cut(parts.Host, ".blob.")
	if !known { // an emulator, or a domain of the account's own
		host, cloud = cmp.Or(parts.IPEndpointStyleInfo.AccountName, account), "core.windows.net"
	}
	if reached, _, _ := strings.Cut(host, "."); !strings.EqualFold(reached, account) {
		return "", fault.Input("the connection string is for the storage account %s, not %s", reached, account).
			WithFix("unset AZURE_STORAGE_CONNECTION_STRING, or name its account")
	}
	return fmt.Sprintf("abfss://%s@%s.dfs.%s", parts.ContainerName, host, cloud), nil
}

func askForChecksums(as func(any) bool) error {
	var options *azblob.UploadStreamOptions
	if as(&options) {
		options.TransactionalValidation = blob.TransferValidationTypeComputeCRC64()
	}
	return nil
}
