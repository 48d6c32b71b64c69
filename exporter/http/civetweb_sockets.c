// CivetWeb 1.15 has a fixed number of threads, and gives one to each connection as it is accepted.
// Its source is included unchanged, so that these functions can reach its private ones.
// clang-format off
#include "civetweb.c"
#include "civetweb_sockets.h"
// clang-format on

int civetweb_listener(const struct mg_context* context, unsigned index) {
  return index < context->num_listening_sockets ? context->listening_sockets[index].sock : -1;
}

int civetweb_has_listening_thread(const struct mg_context* context) {
  return context->masterthreadid != 0;
}

void civetweb_serve(const struct mg_context* context, int socket) {
  struct mg_connection* connection = &(struct mg_connection){0};
  char buffer[context->max_request_size];
  struct mg_workerTLS thread_state = {0};
  void* outer_thread_state = pthread_getspecific(sTlsKey);
  pthread_setspecific(sTlsKey, &thread_state);
  pthread_mutex_init(&connection->mutex, &pthread_mutex_attr);

  connection->phys_ctx = (struct mg_context*)context;
  connection->dom_ctx = &connection->phys_ctx->dd;
  connection->buf = buffer;
  connection->buf_size = (int)context->max_request_size;
  connection->conn_birth_time = time(NULL);
  connection->connection_type = CONNECTION_TYPE_REQUEST;
  connection->protocol_type = PROTOCOL_TYPE_HTTP1;

  struct socket* client = &connection->client;
  client->sock = socket;
  client->is_ssl = context->listening_sockets[0].is_ssl;
  socklen_t size = sizeof client->lsa;
  getsockname(socket, &client->lsa.sa, &size);
  size = sizeof client->rsa;
  getpeername(socket, &client->rsa.sa, &size);

  struct mg_request_info* request = &connection->request_info;
  request->user_data = context->user_data;
  request->is_ssl = client->is_ssl;

  if (client->is_ssl && !sslize(connection, SSL_accept, NULL)) {
    close_connection(connection);
  } else {
    init_connection(connection);
    process_new_connection(connection);
  }

  if (request->local_uri != request->local_uri_raw) mg_free((void*)request->local_uri);
  pthread_mutex_destroy(&connection->mutex);
  pthread_setspecific(sTlsKey, outer_thread_state);
}
