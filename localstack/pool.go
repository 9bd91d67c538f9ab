package localstack

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/cairn/cairn/localstack/internal/datadir"
)

// maxIdle is shorter than any emulator keeps an idle connection open.
const maxIdle = 2 * time.Second

// pool makes HTTP calls to one address on loopback, each on its caller's goroutine.
// An http.Transport hands every call to two more, and where there is no network to
// wait for, waking those takes as long as the call.
type pool struct {
	address string

	mu sync.Mutex
	// idle has the one that was used last at its end.
	idle []*conn
	// closed says that a connection whose call ends is not to be kept.
	closed bool
}

// conn carries one call at a time.
type conn struct {
	*net.TCPConn
	replies   *bufio.Reader
	idleSince time.Time
}

// call sends an HTTP request, and returns all of the reply. Unless patience
// is zero, a server that has not begun to answer by then is told to stop waiting.
func (p *pool) call(ctx context.Context, patience time.Duration, request []byte) (datadir.Reply, error) {
	c, err := p.take(ctx)
	if err != nil {
		return datadir.Reply{}, err
	}
	keep := context.AfterFunc(ctx, func() { _ = c.Close() }) // the call then fails
	reply, reusable, err := c.exchange(patience, request)
	if kept := keep(); kept && reusable {
		p.release(c)
		return reply, nil
	}
	_ = c.Close() // the reply has been read, or there is none
	if err != nil {
		p.closeIdle() // if the server has gone they are as dead, and would use up the caller's retries
		return datadir.Reply{}, cmp.Or(ctx.Err(), err)
	}
	return reply, nil
}

func (c *conn) exchange(patience time.Duration, request []byte) (reply datadir.Reply, reusable bool, err error) {
	if err := c.SetDeadline(time.Now().Add(replyTimeout)); err != nil {
		return reply, false, err
	}
	if _, err := c.Write(request); err != nil {
		return reply, false, err
	}
	impatient := patience > 0 && !c.answersWithin(patience)
	if impatient {
		// This ends the request's context at the server, and its reply can still be read.
		if err := c.CloseWrite(); err != nil {
			return reply, false, err
		}
	}
	resp, err := http.ReadResponse(c.replies, nil)
	if err != nil {
		return reply, false, err
	}
	defer resp.Body.Close()
	body, err := readBody(resp.Body, resp.ContentLength)
	return datadir.Reply{Status: resp.StatusCode, Header: resp.Header, Body: body}, err == nil && !resp.Close && !impatient, err
}

// answersWithin waits that long for the first byte of a reply. The next read meets any fault of the connection again.
func (c *conn) answersWithin(patience time.Duration) bool {
	_ = c.SetReadDeadline(time.Now().Add(patience))
	_, err := c.replies.Peek(1)
	_ = c.SetReadDeadline(time.Now().Add(replyTimeout))
	return err == nil
}

// asResponse returns a reply as an http.RoundTripper does.
func asResponse(r datadir.Reply) *http.Response {
	return &http.Response{StatusCode: r.Status, Header: r.Header, Body: io.NopCloser(bytes.NewReader(r.Body)), ContentLength: int64(len(r.Body))}
}

func (p *pool) take(ctx context.Context) (*conn, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	for c := p.pop(); c != nil; c = p.pop() {
		if time.Since(c.idleSince) < maxIdle {
			return c, nil
		}
		_ = c.Close() // it carries nothing
	}
	dialled, err := (&net.Dialer{Timeout: replyTimeout}).DialContext(ctx, "tcp", p.address)
	if err != nil {
		return nil, err
	}
	return &conn{TCPConn: dialled.(*net.TCPConn), replies: bufio.NewReaderSize(dialled, bufferSize)}, nil
}

// pop returns an idle connection, or nil.
func (p *pool) pop() *conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	c := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	return c
}

func (p *pool) release(c *conn) {
	c.idleSince = time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		_ = c.Close() // it carries nothing
		return
	}
	p.idle = append(p.idle, c)
}

// close lets the calls under way end, and keeps no connection from then on.
func (p *pool) close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.closeIdle()
}

func (p *pool) closeIdle() {
	for c := p.pop(); c != nil; c = p.pop() {
		_ = c.Close() // it carries nothing
	}
}

// readBody is io.ReadAll, with room made at once for the length that was announced.
func readBody(body io.Reader, length int64) ([]byte, error) {
	all := bytes.NewBuffer(make([]byte, 0, min(max(length, 0), 1<<20)+bytes.MinRead))
	_, err := all.ReadFrom(body)
	return all.Bytes(), err
}
