package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/url"
	"os"
	"os/user"
	"path"
	"strings"
	"time"

	"github.com/colinmarc/hdfs/v2"
	"github.com/colinmarc/hdfs/v2/hadoopconf"
	kerberos "github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"

	"github.com/sparkpack/sparkpack/internal/record/fault"
)

type hdfsStore struct {
	*hdfs.Client
	authority string
}

func openHDFS(ctx context.Context, at location) (store, error) {
	conf, err := hadoopconf.LoadFromEnvironment()
	if err != nil {
		return nil, fault.Input("cannot read Hadoop's configuration: %w", err)
	}
	authority := at.Host
	if defaultFS, err := url.Parse(conf["fs.defaultFS"]); authority == "" && err == nil && defaultFS.Scheme == "hdfs" {
		authority = defaultFS.Host
	}
	if authority == "" {
		return nil, fault.Input("%s names no name node, and neither does fs.defaultFS", at).
			WithFix("write hdfs://HOST:PORT/FOLDER, or set HADOOP_CONF_DIR")
	}
	options := hdfs.ClientOptionsFromConf(conf)
	options.Addresses = nameNodes(conf, authority)
	// The client takes no context, so cancelling closes its connections.
	options.NamenodeDialFunc = func(_ context.Context, network, address string) (net.Conn, error) {
		connection, err := (&net.Dialer{Timeout: 20 * time.Second}).DialContext(ctx, network, address)
		if err == nil {
			context.AfterFunc(ctx, func() { _ = connection.Close() })
		}
		return connection, err
	}
	options.DatanodeDialFunc = options.NamenodeDialFunc
	if options.KerberosClient != nil {
		if options.KerberosClient, err = kerberosClient(); err != nil {
			return nil, fault.Input("HDFS needs Kerberos, and there is no usable ticket: %w", err).
				WithFix("run kinit with KRB5CCNAME set to a file, such as FILE:/tmp/krb5cc_%d", os.Getuid())
		}
	} else if options.User = os.Getenv("HADOOP_USER_NAME"); options.User == "" {
		me, err := user.Current()
		if err != nil {
			return nil, fault.Input("cannot tell which user to be on HDFS: %w", err).WithFix("set HADOOP_USER_NAME")
		}
		options.User = me.Username
	}
	client, err := hdfs.NewClient(options)
	return hdfsStore{client, authority}, err
}

// nameNodes takes the authority for a name service if the configuration has one of that name, else for a host.
func nameNodes(conf hadoopconf.HadoopConf, authority string) []string {
	if addresses := conf.NamenodesForNameservice(authority); addresses != nil {
		return addresses
	}
	if _, _, err := net.SplitHostPort(authority); err != nil {
		authority += ":8020"
	}
	return []string{authority}
}

func kerberosClient() (*kerberos.Client, error) {
	settings, err := config.Load(cmp.Or(os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf"))
	if err != nil && !errors.As(err, new(config.UnsupportedDirective)) {
		return nil, err
	}
	file := strings.TrimPrefix(cmp.Or(os.Getenv("KRB5CCNAME"), fmt.Sprintf("/tmp/krb5cc_%d", os.Getuid())), "FILE:")
	if info, err := os.Stat(file); err == nil && info.Size() == 0 {
		return nil, fmt.Errorf("%s is empty", file) // the library would panic
	}
	tickets, err := credentials.LoadCCache(file)
	if err != nil {
		return nil, err
	}
	return kerberos.NewFromCCache(tickets, settings)
}

func (h hdfsStore) open(_ context.Context, name string) (io.ReadCloser, error) { return h.Open(name) }

func (h hdfsStore) create(ctx context.Context, name string, content io.Reader) error {
	if err := h.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	partial := partialName(name)
	out, err := h.Create(partial)
	if err != nil {
		return err
	}
	defer h.Remove(partial) //nolint:errcheck // gone already, if it was renamed
	_, err = io.Copy(out, content)
	if err := errors.Join(err, waitWhile(ctx, hdfs.ErrReplicating, out.Close)); err != nil {
		return err
	}
	return h.renameIfAbsent(ctx, partial, name)
}

// staleLock is far longer than the two calls for which a lock is held.
const staleLock = time.Minute

// renameIfAbsent takes a lock, because the client's rename always replaces, and YARN fails every running
// job whose archive is replaced, even by the same bytes.
func (h hdfsStore) renameIfAbsent(ctx context.Context, partial, name string) error {
	lock := path.Join(path.Dir(name), "."+path.Base(name)+".lock")
	var holder time.Time // the lock's time stamp, which tells holders apart but is on another clock
	var since time.Time
	err := waitWhile(ctx, fs.ErrExist, func() error {
		if info, err := h.Stat(lock); err != nil || !info.ModTime().Equal(holder) {
			if since = time.Now(); err == nil {
				holder = info.ModTime()
			}
		} else if time.Since(since) > staleLock {
			_ = h.Remove(lock) // its publisher was killed; if this fails, so does the next line
		}
		return h.CreateEmptyFile(lock)
	})
	if err != nil {
		return err
	}
	defer h.Remove(lock) //nolint:errcheck // the next publisher clears a stale lock
	if _, err := h.Stat(name); !errors.Is(err, fs.ErrNotExist) {
		return cmp.Or(err, fs.ErrExist)
	}
	return h.Rename(partial, name)
}

func waitWhile(ctx context.Context, busy error, operation func() error) error {
	for {
		if err := operation(); !errors.Is(err, busy) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func (h hdfsStore) sparkRoot() string { return "hdfs://" + h.authority }
