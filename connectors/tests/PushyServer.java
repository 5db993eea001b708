import com.eatthepath.pushy.apns.auth.ApnsVerificationKey;
import com.eatthepath.pushy.apns.server.MockApnsServer;
import com.eatthepath.pushy.apns.server.MockApnsServerBuilder;
import com.eatthepath.pushy.apns.server.PushNotificationHandler;
import com.eatthepath.pushy.apns.server.RejectedNotificationException;
import com.eatthepath.pushy.apns.server.RejectionReason;
import com.eatthepath.pushy.apns.server.ValidatingPushNotificationHandlerFactory;
import io.netty.bootstrap.ServerBootstrap;
import java.io.File;
import java.lang.reflect.Field;
import java.math.BigInteger;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.time.Instant;
import java.util.Base64;
import java.util.Map;
import java.util.Set;

/**
 * Pushy's validating APNs server, on a free loopback port. It prints its address, and runs until its
 * input closes.
 *
 * <p>Arguments: a folder of keys, the team id, the key id, the topic, a live device token, a dead
 * one, and the epoch milliseconds at which that died.
 */
public final class PushyServer {
    private PushyServer() {}

    public static void main(String[] args) throws Exception {
        File keys = new File(args[0]);
        String teamId = args[1];
        String keyId = args[2];
        String topic = args[3];
        String liveToken = args[4];
        String deadToken = args[5];
        Instant diedAt = Instant.ofEpochMilli(Long.parseLong(args[6]));

        ApnsVerificationKey key =
                ApnsVerificationKey.loadFromPkcs8File(new File(keys, "AuthKey.pub"), teamId, keyId);
        ValidatingPushNotificationHandlerFactory validators = new ValidatingPushNotificationHandlerFactory(
                Map.of(topic, Set.of(liveToken)),
                Map.of(deadToken, diedAt),
                Map.of(keyId, key),
                Map.of(key, Set.of(topic)));
        MockApnsServer server = new MockApnsServerBuilder()
                .setServerCredentials(new File(keys, "pushy.pem"), new File(keys, "pushy.key"), null)
                .setTrustedClientCertificateChain(new File(keys, "ca.pem"))
                .setUseAlpn(true)
                .setMaxConcurrentStreams(50)
                .setHandlerFactory(session -> readingStandardSignatures(validators.buildHandler(session)))
                .build();

        InetSocketAddress address = listenOnLoopback(server);
        System.out.println(address.getAddress().getHostAddress() + ":" + address.getPort());
        System.in.readAllBytes();
        System.exit(0);
    }

    /**
     * An ES256 signature is two 32-byte numbers (RFC 7518, section 3.4), but Pushy reads only DER.
     * The same numbers are handed over in that form, and Pushy verifies them.
     */
    private static PushNotificationHandler readingStandardSignatures(PushNotificationHandler validator) {
        return (headers, payload) -> {
            CharSequence authorization = headers.get("authorization");
            if (authorization != null) {
                String token = authorization.toString();
                int start = token.lastIndexOf('.') + 1;
                byte[] signature = Base64.getUrlDecoder().decode(token.substring(start));
                if (signature.length != 64) {
                    throw new RejectedNotificationException(RejectionReason.INVALID_PROVIDER_TOKEN);
                }
                byte[] r = derElement(0x02, new BigInteger(1, signature, 0, 32).toByteArray());
                byte[] s = derElement(0x02, new BigInteger(1, signature, 32, 32).toByteArray());
                byte[] der = derElement(0x30, ByteBuffer.allocate(r.length + s.length).put(r).put(s).array());
                headers.set("authorization", token.substring(0, start) + Base64.getUrlEncoder().encodeToString(der));
            }
            validator.handlePushNotification(headers, payload);
        };
    }

    private static byte[] derElement(int tag, byte[] content) {
        return ByteBuffer.allocate(2 + content.length).put((byte) tag).put((byte) content.length).put(content).array();
    }

    /** The server's own start method listens on every interface. */
    private static InetSocketAddress listenOnLoopback(MockApnsServer server) throws Exception {
        Field field = MockApnsServer.class.getSuperclass().getDeclaredField("bootstrap");
        field.setAccessible(true);
        ServerBootstrap bootstrap = (ServerBootstrap) field.get(server);
        return (InetSocketAddress)
                bootstrap.bind(InetAddress.getLoopbackAddress(), 0).sync().channel().localAddress();
    }
}
