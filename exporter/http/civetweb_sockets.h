#pragma once

// What CivetWeb's interface lacks for a server whose connections are accepted by its user.

#ifdef __cplusplus
extern "C" {
#endif

struct mg_context;

// Gives -1 past the last one.
int civetweb_listener(const struct mg_context* context, unsigned index);
// mg_start() succeeds even if it could not start the listening thread.
int civetweb_has_listening_thread(const struct mg_context* context);
// Does on the calling thread what a worker does with one connection, and closes it.
void civetweb_serve(const struct mg_context* context, int socket);

#ifdef __cplusplus
}
#endif
