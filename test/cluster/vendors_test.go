//go:build slow

package cluster

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sparkpack/sparkpack/internal/bundle/formats"
	"github.com/sparkpack/sparkpack/internal/deliver/snippet"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/testenv"
	"github.com/sparkpack/sparkpack/test/stores/servers"
)

// release describes a build with every kind of file, published under root.
func release(format formats.Format, root string) *manifest.Manifest {
	m := &manifest.Manifest{
		Name: "demo", Format: format, Python: "3.11.7", Spark: sparkVersion, Interpreter: "/usr/bin/python3.11", Image: manifest.Image{Ref: "apache/spark:4.1.2"},
		Packages: []manifest.Package{{Name: "six", Version: "1.17.0", Source: manifest.SourcePyPI, SHA256: "abc"}},
		Files: []manifest.File{
			{Role: manifest.RoleApp, URL: root + "/job.py"}, {Role: manifest.RolePyFiles, URL: root + "/code.zip"},
			{Role: manifest.RoleJar, URL: root + "/a.jar"}, {Role: manifest.RoleJar, URL: root + "/b.jar"},
		},
	}
	if url := map[*formats.Transport]string{formats.ByArchive: root + "/env.tar.gz", formats.ByFile: root + "/env.pex",
		formats.ByImage: "registry.example/team/job@sha256:" + strings.Repeat("a", 64)}[format.Transport()]; url != "" {
		m.Files = append(m.Files, manifest.File{Role: manifest.RoleEnvironment, Name: "env.pex", URL: url})
	}
	return m
}

// eachFormat renders the target for one format of each transport that it serves, and checks that what the
// vendor's code understood names every file, as the vendor writes URLs.
func eachFormat(t *testing.T, target, root, asRead string, understand func(t *testing.T, text snippet.Text) string) {
	for _, format := range []formats.Format{formats.Venv, formats.PEX, formats.PyFiles, formats.Image} {
		if _, err := snippet.Choose(target, "", format); err != nil {
			continue
		}
		t.Run(target+"/"+string(format), func(t *testing.T) {
			text, err := snippet.Render(release(format, root), target, "out")
			must(t, err)
			understood := understand(t, text)
			for _, file := range release(format, asRead).Files {
				expected := file.URL
				if target == "databricks" {
					expected = map[bool]string{true: "registry.example/team/job@", false: `["six==1.17.0"]`}[format == formats.Image]
				}
				if !strings.Contains(understood, expected) {
					t.Errorf("%s is not in %s", expected, understood)
				}
			}
		})
	}
}

// throughClient runs a shell snippet whose vendor's client is pointed, by env, at a loopback API that refuses
// everything once it has read it. A client sends only what has passed its own checks.
func throughClient(bin string, env func(api string) []string) func(*testing.T, snippet.Text) string {
	return func(t *testing.T, text snippet.Text) string {
		var mutex sync.Mutex
		var requests strings.Builder
		api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			mutex.Lock()
			defer mutex.Unlock()
			_, _ = io.Copy(&requests, r.Body)
			// Some calls come before a job's: setting an EMR Serverless image, and asking about a cluster.
			if r.Method == http.MethodPost && r.Header.Get("X-Amz-Target") != "ElasticMapReduce.DescribeCluster" {
				w.WriteHeader(http.StatusBadRequest)
			}
			_, _ = io.WriteString(w, `{"Cluster": {"ReleaseLabel": "emr-7.0.0"}, "config": {"configBucket": "staging"}}`)
		}))
		user := &machine{env: append(env(api.URL), "PATH="+bin+":"+os.Getenv("PATH"), "HOME="+t.TempDir())}
		output, _ := user.run(t, "", "", "bash", "-c", text.Text)
		api.Close()
		if requests.Len() == 0 {
			t.Fatalf("nothing was sent:\n%s\n%s", text.Text, output)
		}
		return requests.String()
	}
}

func TestTheAWSCommandLineAcceptsItsSnippets(t *testing.T) {
	aws := throughClient(testenv.Pip(t, "awscli")+"/bin", func(api string) []string {
		return []string{"AWS_ENDPOINT_URL=" + api, "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "AWS_DEFAULT_REGION=us-east-1",
			"AWS_EC2_METADATA_DISABLED=true", "CLUSTER_ID=j-1", "APPLICATION_ID=1", "VIRTUAL_CLUSTER_ID=1", "RELEASE_LABEL=emr-7.0.0-latest",
			"JOB_NAME=job", "EXECUTION_ROLE_ARN=arn:aws:iam::123456789012:role/job"}
	})
	for _, target := range []string{"emr-ec2", "emr-serverless", "emr-eks", "glue"} {
		eachFormat(t, target, "s3a://bucket", "s3://bucket", aws)
	}
}

func TestGcloudAcceptsItsSnippets(t *testing.T) {
	prefix, nowhere := testenv.Conda(t, "--no-pyc", "google-cloud-sdk"), servers.Address(t)
	gcloud := throughClient(prefix+"/bin", func(api string) []string {
		return []string{"CLOUDSDK_API_ENDPOINT_OVERRIDES_DATAPROC=" + api + "/", "CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE=" + api + "/",
			"CLOUDSDK_AUTH_ACCESS_TOKEN=test", "CLOUDSDK_CORE_PROJECT=test", "CLOUDSDK_CORE_CHECK_GCE_METADATA=false",
			"GCE_METADATA_ROOT=" + nowhere, "GCE_METADATA_HOST=" + nowhere, "CLOUDSDK_CORE_DISABLE_USAGE_REPORTING=true",
			"CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK=true", "CLOUDSDK_SURVEY_DISABLE_PROMPTS=true", "CLOUDSDK_CORE_DISABLE_PROMPTS=true",
			"CLOUDSDK_PYTHON=" + prefix + "/bin/python", "CLUSTER=cluster", "REGION=us-central1"}
	})
	for _, target := range []string{"dataproc", "dataproc-serverless"} {
		eachFormat(t, target, "gs://bucket", "gs://bucket", gcloud)
	}
}

func TestLivyGetsOnlyFieldsThatItDocuments(t *testing.T) {
	curl := throughClient("/usr/bin", func(api string) []string { return []string{"LIVY_URL=" + api} })
	eachFormat(t, "livy", "hdfs://ha", "hdfs://ha", func(t *testing.T, text snippet.Text) string {
		var batch struct {
			File                 string
			Files, PyFiles, Jars []string
			Conf                 map[string]string
		}
		body := curl(t, text)
		decoder := json.NewDecoder(strings.NewReader(body))
		decoder.DisallowUnknownFields()
		must(t, decoder.Decode(&batch))
		return body
	})
}

func TestVendorsPythonPackagesAcceptTheirSnippets(t *testing.T) {
	for target, packages := range map[string][]string{
		"spark-operator": {"kubeflow-spark-api", "pyyaml"},
		"databricks":     {"databricks-sdk", "packaging"},
		"airflow":        {"apache-airflow-providers-apache-spark"},
	} {
		eachFormat(t, target, "s3a://bucket", "s3a://bucket", func(t *testing.T, text snippet.Text) string {
			name := "snippet" + map[string]string{"text": ".txt"}[text.Language]
			dir := testenv.Files(t, map[string]string{name: text.Text})
			env := []string{"env", "AIRFLOW_HOME=" + dir, `AIRFLOW_CONN_SPARK_DEFAULT={"conn_type": "spark", "host": "yarn"}`}
			return testenv.Exec(t, "testdata", slices.Concat(env,
				[]string{testenv.Pip(t, packages...) + "/bin/python", "check_vendors.py", target, filepath.Join(dir, name)})...)
		})
	}
}
