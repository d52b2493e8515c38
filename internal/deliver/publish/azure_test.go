package publish

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestAnAzureKeyServesTheAccountInTheURL(t *testing.T) {
	requests := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests <- r.URL.Path + " " + r.Header.Get("Authorization")
		http.NotFound(w, r)
	}))
	defer server.Close()
	for name, value := range map[string]string{
		"AZURE_STORAGE_KEY": "dGVzdC1rZXk=", "AZURE_STORAGE_ACCOUNT": "", "AZURE_STORAGE_CONNECTION_STRING": "", "AZURE_STORAGE_SAS_TOKEN": "",
		"AZURE_STORAGE_IS_LOCAL_EMULATOR": "true", "AZURE_STORAGE_PROTOCOL": "http", "AZURE_STORAGE_DOMAIN": server.Listener.Addr().String(),
		"AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential", // never the instance's identity
	} {
		t.Setenv(name, value)
	}
	_, err := ReadManifest(t.Context(), "azblob://jobs/manifest.json?storage_account=team")
	if len(requests) == 0 {
		t.Fatal(err)
	}
	if got := <-requests; !strings.HasPrefix(got, "/team/jobs/manifest.json SharedKey team:") {
		t.Error(got)
	}
}

func TestSparkIsSentToTheAzureAccountThatWasWrittenTo(t *testing.T) {
	for address, want := range map[string]string{
		"https://team.blob.core.windows.net/jobs?sig=x": "abfss://jobs@team.dfs.core.windows.net",
		"https://team.blob.core.usgovcloudapi.net/jobs": "abfss://jobs@team.dfs.core.usgovcloudapi.net",
		"http://127.0.0.1:10000/team/jobs":              "abfss://jobs@team.dfs.core.windows.net",
		"https://other.blob.core.windows.net/jobs":      "",
	} {
		if got, err := dataLakeRoot("team", address); got != want || (err != nil) != (want == "") {
			t.Errorf("%s gives %q, %v", address, got, err)
		}
	}
}
